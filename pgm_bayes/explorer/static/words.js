// A text as a bag of words, as in data/cells/text.py and model/conditionals/multinomial.py.

const FNV_BASIS = 0xcbf29ce484222325n;
const FNV_PRIME = 0x100000001b3n;

/** The page holds no word, only each word's hash. */
function wordHash(word) {
  let digest = FNV_BASIS;
  for (const char of word) {
    digest = BigInt.asUintN(64, (digest ^ BigInt(char.codePointAt(0))) * FNV_PRIME);
  }
  return digest.toString(16);
}

/** The words of a text, in lower case. Unspaced scripts give each character and adjacent pair. */
function wordsIn(text, { unspaced, folds }) {
  const letter = String.raw`(?:(?![${unspaced}])[\p{L}\p{N}])`;
  const mark = String.raw`(?:(?!\p{Variation_Selector})[\p{Mn}\p{Mc}])`;
  const word = `${letter}(?:${letter}|${mark})*(?:'[a-z]+)?`;
  const pattern = new RegExp(String.raw`([${unspaced}]+)|${word}|[\p{Sc}\p{So}]`, "gu");
  const folded = Array.from(text.normalize("NFKC"), (char) => folds[char] ?? char.toLowerCase());
  const matches = folded.join("").replaceAll("’", "'").matchAll(pattern);
  return [...matches].flatMap(([match, run]) => {
    if (!run) return [match];
    const chars = [...run];
    return [...chars, ...chars.slice(1).map((char, before) => chars[before] + char)];
  });
}

/** Each word of a text that the bag knows, with what its uses add to each class's log joint. */
export function knownWords(text, bag, splitting) {
  const counts = new Map();
  for (const word of wordsIn(text, splitting)) counts.set(word, (counts.get(word) ?? 0) + 1);
  return [...counts].flatMap(([word, count]) => {
    const logs = bag.table[wordHash(word)]?.map((share) => count * bag.weight * Math.log(share));
    return logs ? [{ word, logs }] : [];
  });
}

/** The known words of all the texts among the findings, as { variable, word, logs }. */
export function wordEvidence(words, findings) {
  return (words?.bags ?? []).flatMap(({ variable }) =>
    (findings[variable]?.words ?? []).map((term) => ({ variable, ...term })),
  );
}
