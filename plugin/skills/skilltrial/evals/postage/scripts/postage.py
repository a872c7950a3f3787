"""Prints the price of a parcel: postage.py GRAMS"""

import math
import sys

kilograms = max(1, math.ceil(int(sys.argv[1]) / 1000))
print(f"{4.5 + 3.5 * (kilograms - 1):.2f}")
