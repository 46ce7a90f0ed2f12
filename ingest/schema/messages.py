"""A class for each message in proto/. `messages.pyi` describes them to type checkers."""

from google.protobuf import message_factory
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper

from benchhouse.ingest.schema import POOL

for _name in ("tensor.proto", "op_performance.proto", "trace.proto", "test_log.proto"):
    _file = POOL.FindFileByName(_name)
    for _message in _file.message_types_by_name.values():
        _class = message_factory.GetMessageClass(_message)
        _class.__module__ = __name__  # lets pickle find it
        globals()[_message.name] = _class
    for _enum in _file.enum_types_by_name.values():
        globals()[_enum.name] = EnumTypeWrapper(_enum)
        globals().update({value.name: value.number for value in _enum.values})
