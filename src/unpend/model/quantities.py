"""Parses resource quantities, such as `100m`, `1.5Gi` and `1e3`, without floating point."""

import re
from functools import lru_cache

_QUANTITY = re.compile(r"([+-]?)([0-9]{0,40})(?:\.([0-9]{0,40}))?(?:([KMGTPE]i)|([numkMGTPE])|[eE]([+-]?[0-9]{1,2}))?")
_POWERS_OF_TEN = {"n": -9, "u": -6, "m": -3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_POWERS_OF_TWO = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
# Kubernetes caps a quantity at this.
_MAX_THOUSANDTHS = (2**63 - 1) * 1000


class Quantity(int):
    """An amount in thousandths of its unit, rounded up as the API server does. `text` is how it was written."""

    text: str


@lru_cache(maxsize=65536, typed=True)
def parse_quantity(written: str | float) -> Quantity:
    """Reads a quantity as the API server does. Raises ValueError if it is malformed."""
    text = str(written).strip()
    match = _QUANTITY.fullmatch(text)
    if not match or not (match[2] or match[3]):
        raise ValueError(f"{text[:60]!r} is not a quantity such as 100m, 2 or 512Mi")
    sign, whole, fraction, binary_suffix, decimal_suffix, exponent = match.groups("")
    scaled = int(whole + fraction) << _POWERS_OF_TWO.get(binary_suffix, 0)
    power = 3 - len(fraction) + _POWERS_OF_TEN.get(decimal_suffix, int(exponent or 0))
    # Negating twice makes the division round up.
    thousandths = scaled * 10**power if power >= 0 else -(-scaled // 10**-power)
    thousandths = min(thousandths, _MAX_THOUSANDTHS)
    quantity = Quantity(-thousandths if sign == "-" else thousandths)
    quantity.text = text
    return quantity


def decode_quantity(_type: type, written: object) -> Quantity:
    """Serves as msgspec's `dec_hook`. It can ignore the type, as Quantity is the model's only custom one."""
    if isinstance(written, (str, int, float)):
        return parse_quantity(written)
    raise ValueError("expected a quantity such as 100m, 2 or 512Mi")


# Spares a Python call for each quantity of a large cluster, but words an error less well.
decode_quantity_cached = lru_cache(maxsize=65536, typed=True)(decode_quantity)


def to_scheduler_units(resource: str, thousandths: int) -> int:
    """Converts to what the scheduler counts in: millicores for CPU, and whole units, rounded up, for the rest."""
    return thousandths if resource == "cpu" else -(-thousandths // 1000)
