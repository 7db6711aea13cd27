"""Checking stored JSON against a shape: a type, `[shape]` for a list, or a dict of shapes.

As a key, `str` stands for any key.
"""


def misfit(value: object, shape: object, place: str) -> str:
    """The first place that does not have the shape, or nothing."""
    if isinstance(shape, dict) and isinstance(value, dict):
        shapes = dict.fromkeys(value, shape[str]) if str in shape else shape
        found = (misfit(value.get(key), part, f"{place}.{key}") for key, part in shapes.items())
    elif isinstance(shape, list) and isinstance(value, list):
        found = (misfit(item, shape[0], place) for item in value)
    else:
        return "" if isinstance(shape, type) and isinstance(value, shape) else place
    return next(filter(None, found), "")
