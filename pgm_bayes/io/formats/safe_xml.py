"""Reading XML safely, with line numbers, and writing it."""

import re
import xml.sax.xmlreader
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree import ElementTree

from defusedxml import DefusedXmlException
from defusedxml.expatreader import create_parser

from pgm_bayes.errors import PgmBayesError, TooLargeError
from pgm_bayes.io.encodings import decode

MAX_DEPTH = 100
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass
class Element:
    """An element, with its tag and attribute names in lower case and without a prefix."""

    tag: str
    attributes: dict[str, str]
    line: int
    children: list["Element"] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        """The text directly inside it."""
        return "".join(self.pieces)

    def error(self, message: object) -> PgmBayesError:
        """An error on its line."""
        return PgmBayesError(f"Line {self.line}: {message}")

    def all(self, *tags: str) -> list["Element"]:
        """Its children that have one of these tags."""
        return [child for child in self.children if child.tag in tags]

    def one(self, *tags: str) -> "Element":
        """The one child that must have such a tag."""
        children = self.all(*tags)
        if len(children) != 1:
            raise self.error(f"<{self.tag}> needs one <{tags[0]}>, and has {len(children)}.")
        return children[0]

    def attribute(self, name: str) -> str:
        """An attribute that it must have."""
        if name not in self.attributes:
            raise self.error(f"<{self.tag}> has no {name}.")
        return self.attributes[name]

    def walk(self) -> Iterator["Element"]:
        """It and all within it."""
        yield self
        for child in self.children:
            yield from child.walk()


class _TreeBuilder(xml.sax.ContentHandler):
    def __init__(self, parser: xml.sax.xmlreader.Locator) -> None:
        super().__init__()
        self.parser = parser
        self.open = [Element("", {}, 0)]

    def startElement(self, name: str, attrs: xml.sax.xmlreader.AttributesImpl) -> None:
        if len(self.open) > MAX_DEPTH:
            raise TooLargeError(f"Elements are nested more than {MAX_DEPTH} deep.")
        attributes = {key.lower(): value for key, value in attrs.items()}
        line = self.parser.getLineNumber() or 0
        element = Element(name.rpartition(":")[2].lower(), attributes, line)
        self.open[-1].children.append(element)
        self.open.append(element)

    def endElement(self, name: str) -> None:
        self.open.pop()

    def characters(self, content: str) -> None:
        self.open[-1].pieces.append(content)


def parse_xml(content: bytes) -> Element:
    """The root element. A DOCTYPE is allowed, but no entity is expanded and nothing is fetched."""
    declared = re.match(rb"""\s*<\?xml[^>]{0,200}encoding=["']([\w.-]+)""", content)
    name = declared[1].decode() if declared else None
    # Programs that declare nothing, or ASCII, write in whatever their system uses.
    text = decode(content, None if name is None or re.search("(?i)ascii|utf", name) else name)
    parser = create_parser(forbid_entities=True, forbid_external=False)
    parser.setFeature(xml.sax.handler.feature_external_ges, False)
    builder = _TreeBuilder(parser)
    parser.setContentHandler(builder)
    try:
        parser.feed(text.lstrip())
        parser.close()
    except xml.sax.SAXParseException as error:
        raise PgmBayesError(
            f"Line {error.getLineNumber()} is not well-formed XML: {error.getMessage()}."
        ) from None
    except DefusedXmlException:
        raise PgmBayesError(
            "The file declares an XML entity, and entities are never expanded."
        ) from None
    if not builder.open[0].children:
        raise PgmBayesError("The file is empty.")
    return builder.open[0].children[0]


def xml_text(label: object) -> str:
    """A label as text that XML can hold: control characters are spelled as escapes."""
    return _NOT_XML.sub(lambda match: repr(match[0])[1:-1], str(label))


def add(
    parent: ElementTree.Element, tag: str, text: str | None = None, /, **attributes: object
) -> ElementTree.Element:
    """Append an element."""
    texts = {key: str(value) for key, value in attributes.items()}
    element = ElementTree.SubElement(parent, tag, texts)
    element.text = text
    return element


def serialise(root: ElementTree.Element) -> str:
    """An indented document."""
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
