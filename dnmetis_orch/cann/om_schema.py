"""The fields of an `.om`'s model definition that we use, as protobuf messages."""

from typing import Any

from google.protobuf import descriptor_pb2, message_factory

# A field is its number, and its type: in a list where it repeats. Texts are bytes, since they
# need not be UTF-8.
_MESSAGES: dict[str, dict[str, tuple[int, str | list[str]]]] = {
    "Model": {"name": (1, "bytes"), "graphs": (7, ["Graph"]), "attributes": (11, ["Attribute"])},
    "Graph": {"operators": (6, ["Operator"])},
    "Operator": {
        "name": (1, "bytes"),
        "type": (2, "bytes"),
        "attributes": (10, ["Attribute"]),
        "outputs": (34, ["Tensor"]),
    },
    "Tensor": {"shape": (3, "Shape")},
    "Shape": {"dims": (1, ["int64"])},
    "Attribute": {"key": (1, "bytes"), "value": (2, "Value")},
    "Value": {"list": (1, "List"), "text": (2, "bytes"), "number": (3, "int64")},
    "List": {"texts": (2, ["bytes"]), "numbers": (3, ["int64"]), "flags": (5, ["bool"])},
}


def _model_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="om.proto", package="om", syntax="proto3")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, (number, declared) in fields.items():
            field = message.field.add(name=name, number=number)
            field.label = field.LABEL_OPTIONAL
            if isinstance(declared, list):
                field.label, (declared,) = field.LABEL_REPEATED, declared
            if declared in _MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, declared
            else:
                field.type = getattr(field, f"TYPE_{declared.upper()}")
    return message_factory.GetMessages([file])["om.Model"]


ModelDefinition = _model_class()
