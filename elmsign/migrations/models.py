"""Models of format 1, which held only the ids and names of their classes."""

from elmsign.arrays import Arrays
from elmsign.datasets.gtsrb import recognized
from elmsign.datasets.rows import Schema


class FirstSchema(Schema):
    """That of a model whose folders of pictures were read by the first release's rules."""


def first_schema(arrays: Arrays) -> Schema:
    ids, names, columns = (
        tuple(arrays[key].tolist()) for key in ("class_ids", "class_names", "columns")
    )
    return FirstSchema(arrays["kind"].item(), recognized(ids, names), columns)
