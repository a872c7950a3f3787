"""Knows the common units of measure, so that "625 g of flour" is about flour and "750ml" is a number."""

import re
from typing import NamedTuple

_SPELLINGS = {
    "mass": "mg/milligram g/gram kg/kilo/kilogram t/ton/tonne oz/ounce lb",
    "volume": "ml/millilitre/milliliter l/litre/liter cup tsp/teaspoon tbsp/tablespoon gal/gallon",
    "length": "mm/millimetre/millimeter cm/centimetre/centimeter metre/meter km/kilometre/kilometer mi/mile ft/feet px",
    "data": "byte kb/kib/kilobyte mb/mib/megabyte gb/gib/gigabyte tb/tib/terabyte",
    "energy": "cal/kcal/calorie kj wh kwh mwh",
    "time": "ms/millisecond sec/second min/minute h/hr/hour",
}

NO_UNIT = r"(?:st|nd|rd|th|xx|(?!cc)[a-f]{2,}+)\b"
"""Letters that make an ordinal, a class or a hash of the digits before them: 3rd, 5xx, 12ab."""
LIKE_A_UNIT = re.compile(r"(?=[A-Z]*[a-z])[A-Za-z]{2,}[23]?|m[23]|[dghlmstwxyLVWCF]|[KMGTP]?B|[KMG]W|[A-Z]P[MS]")
"""Letters that are a number's unit if they run into it. Others may make a name, as in 2FA."""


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
