"""Knows the common units of measure, so that "625 g of flour" is about flour and "750ml" is a number."""

from typing import NamedTuple

_SPELLINGS = {
    "mass": "mg/milligram g/gram kg/kilo/kilogram t/ton/tonne oz/ounce lb",
    "volume": "ml/millilitre/milliliter l/litre/liter cup tsp/teaspoon tbsp/tablespoon gal/gallon",
    "length": "mm/millimetre/millimeter cm/centimetre/centimeter metre/meter km/kilometre/kilometer mi/mile ft/feet px",
    "data": "byte kb/kib/kilobyte mb/mib/megabyte gb/gib/gigabyte tb/tib/terabyte",
    "energy": "cal/kcal/calorie kj wh kwh mwh",
    "time": "ms/millisecond sec/second min/minute h/hr/hour",
}

NO_UNIT = r"(?:xx|(?!cc)[a-f]{2,}+)\b"
"""Letters that make a class or a hash of the digits before them: 5xx, 12ab."""
ATTACHED = (
    r"(?:[dhlLstwWxyV]|[mµn]s|[kmc]?[gm][23]?|[mcd][lL]|[kKMG]?(?:Wh?|Hz|bps)|(?i:[kmgt]?i?b|[fqrt]ps|[brw]pm|mph)"
    r"|(?:min|sec|hr|day|wk|yr|lb|pc|cup)s?|mo|oz|ft|mi|ha|cc|tb?sp|k?cal|kJ|mcg|m?mol|p[xtp]|r?em|dpi|deg|dB|mAh?|psi)"
)
"""The units that may run into their number. Other letters may as well make a name or a rank: 2FA, 7zip, 3rd."""

SCALES = {
    word: power
    for power, words in {
        3: "k thousand",
        5: "lakh",
        6: "m mm mn mil mio million",
        7: "cr crore",
        9: "b bn billion",
        12: "t tn trillion",
    }.items()
    for word in words.split()
}
"""The powers of ten that words after a number stand for. Most short ones do so only after money."""


class Unit(NamedTuple):
    dimension: str
    symbol: str


_UNITS = {
    spelling: Unit(dimension, unit.partition("/")[0])
    for dimension, units in _SPELLINGS.items()
    for unit in units.split()
    for spelling in unit.split("/")
}


def unit_of(word: str) -> Unit | None:
    """The unit of measure that a word names, if any."""
    return _UNITS.get(word.lower()) or _UNITS.get(word.lower().removesuffix("s"))
