"""ptars, set up for the columnar copies of the bulk messages."""

from functools import cache
from typing import Any

import ptars

from benchhouse.ingest.schema import Descriptor
from benchhouse.ingest.schema.bulk import columnar_descriptor
from benchhouse.ingest.schema.messages import TestResults


@cache
def _handlers() -> Any:
    return ptars.HandlerPool([columnar_descriptor(TestResults.DESCRIPTOR).file])


def arrow_handler(descriptor: Descriptor) -> Any:
    return _handlers().get_for_message(columnar_descriptor(descriptor))
