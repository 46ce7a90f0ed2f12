"""ptars, set up for the columnar copies of the bulk messages."""

from functools import cache
from typing import Any

import ptars

from ingest.schema import Descriptor
from ingest.schema.bulk import columnar_descriptor


@cache
def arrow_handler(descriptor: Descriptor) -> Any:
    copy = columnar_descriptor(descriptor)
    return ptars.HandlerPool([copy.file]).get_for_message(copy)
