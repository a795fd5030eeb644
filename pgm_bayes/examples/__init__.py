"""Built-in examples: the watermelon table, scikit-learn's real data sets, Asia, and random networks."""

from collections.abc import Callable

import pandas as pd

from pgm_bayes.examples.random_networks import random_network
from pgm_bayes.model.network import Network

__all__ = ["asia", "breast_cancer", "digits", "iris", "random_network", "watermelon", "wine"]

_WATERMELONS = """\
色泽 根蒂 敲声 纹理 脐部 触感 密度 含糖率 好瓜
青绿 蜷缩 浊响 清晰 凹陷 硬滑 0.697 0.460 是
乌黑 蜷缩 沉闷 清晰 凹陷 硬滑 0.774 0.376 是
乌黑 蜷缩 浊响 清晰 凹陷 硬滑 0.634 0.264 是
青绿 蜷缩 沉闷 清晰 凹陷 硬滑 0.608 0.318 是
浅白 蜷缩 浊响 清晰 凹陷 硬滑 0.556 0.215 是
青绿 稍蜷 浊响 清晰 稍凹 软粘 0.403 0.237 是
乌黑 稍蜷 浊响 稍糊 稍凹 软粘 0.481 0.149 是
乌黑 稍蜷 浊响 清晰 稍凹 硬滑 0.437 0.211 是
乌黑 稍蜷 沉闷 稍糊 稍凹 硬滑 0.666 0.091 否
青绿 硬挺 清脆 清晰 平坦 软粘 0.243 0.267 否
浅白 硬挺 清脆 模糊 平坦 硬滑 0.245 0.057 否
浅白 蜷缩 浊响 模糊 平坦 软粘 0.343 0.099 否
青绿 稍蜷 浊响 稍糊 凹陷 硬滑 0.639 0.161 否
浅白 稍蜷 沉闷 稍糊 凹陷 硬滑 0.657 0.198 否
乌黑 稍蜷 浊响 清晰 稍凹 软粘 0.360 0.370 否
浅白 蜷缩 浊响 模糊 平坦 硬滑 0.593 0.042 否
青绿 蜷缩 沉闷 稍糊 稍凹 硬滑 0.719 0.103 否
"""


def watermelon() -> pd.DataFrame:
    """Give the 17 watermelons of Zhou Zhihua's *Machine Learning* (2016), table 4.3.

    Returns
    -------
    pandas.DataFrame
        Six discrete attributes, two numeric ones, and the class "好瓜" (a good melon).

    Examples
    --------
    >>> pb.examples.watermelon().shape
    (17, 9)
    """
    header, *rows = (line.split() for line in _WATERMELONS.splitlines())
    return pd.DataFrame(rows, columns=header).astype({"密度": float, "含糖率": float})


def iris() -> pd.DataFrame:
    """Give Fisher's irises, as scikit-learn ships them.

    Returns
    -------
    pandas.DataFrame
        The class is "species".

    Examples
    --------
    >>> pb.examples.iris().shape
    (150, 5)
    """
    return _shipped("iris", "species")


def wine() -> pd.DataFrame:
    """Give Forina's chemical analyses of Italian wines, as scikit-learn ships them.

    Returns
    -------
    pandas.DataFrame
        The class is "cultivar".

    Examples
    --------
    >>> pb.examples.wine().shape
    (178, 14)
    """
    return _shipped("wine", "cultivar")


def breast_cancer() -> pd.DataFrame:
    """Give Wolberg, Street and Mangasarian's Wisconsin diagnoses, as scikit-learn ships them.

    Returns
    -------
    pandas.DataFrame
        The class is "diagnosis".

    Examples
    --------
    >>> pb.examples.breast_cancer().shape
    (569, 31)
    """
    return _shipped("breast_cancer", "diagnosis")


def digits() -> pd.DataFrame:
    """Give Alpaydin and Kaynak's 8 × 8 handwritten digits, as scikit-learn ships them.

    Returns
    -------
    pandas.DataFrame
        The class is "digit".

    Examples
    --------
    >>> pb.examples.digits().shape
    (1797, 65)
    """
    return _shipped("digits", "digit")


def asia() -> Network:
    """Give Lauritzen and Spiegelhalter's (1988) chest clinic, a network of eight nodes.

    Returns
    -------
    Network

    Examples
    --------
    >>> round(float(pb.examples.asia().query("dysp")["yes"]), 4)
    0.436
    """
    cpts = {
        "asia": [0.01, 0.99],
        "tub": [[0.05, 0.95], [0.01, 0.99]],
        "smoke": [0.5, 0.5],
        "lung": [[0.1, 0.9], [0.01, 0.99]],
        "bronc": [[0.6, 0.4], [0.3, 0.7]],
        "either": [[1, 0], [1, 0], [1, 0], [0, 1]],
        "xray": [[0.98, 0.02], [0.05, 0.95]],
        "dysp": [[0.9, 0.1], [0.8, 0.2], [0.7, 0.3], [0.1, 0.9]],
    }
    parents = {
        "tub": "asia",
        "lung": "smoke",
        "bronc": "smoke",
        "either": ["lung", "tub"],
        "xray": "either",
        "dysp": ["bronc", "either"],
    }
    return Network.from_cpts(cpts, parents=parents, states=dict.fromkeys(cpts, ("yes", "no")))


def _shipped(name: str, target: str) -> pd.DataFrame:
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name}")(as_frame=True)
    return bunch.data.assign(**{target: bunch.target_names[bunch.target].tolist()})


TABLES: dict[str, Callable[[], pd.DataFrame]] = {
    table.__name__: table for table in (watermelon, iris, wine, breast_cancer, digits)
}
