"""boto3's own arguments, as a caller passes them through, checked and turned into wire form."""

from typing import Any

from boto3.dynamodb.transform import TransformationInjector, copy_dynamodb_params

from paced.dynamodb._values import Serializer


def check_names(given: dict[str, Any], shape: Any, ours: str) -> None:
    """`shape` is botocore's model of the arguments; `ours` is the one that the library fills in."""
    known = [name for name in shape.members if name != ours]
    for name, value in given.items():
        if name not in known:
            raise TypeError(f"{name}={value!r:.80}: unknown argument; boto3's own are {', '.join(known)}")


def to_wire(parameters: dict[str, Any], model: Any) -> dict[str, Any]:
    """What a `Table` does to its arguments, conditions like `Key("id").eq(1)` included; floats are taken."""
    wire: dict[str, Any] = copy_dynamodb_params(parameters)
    injector = TransformationInjector(serializer=Serializer())
    injector.inject_condition_expressions(wire, model)
    injector.inject_attribute_value_input(wire, model)
    return wire


def block_cost(parameters: dict[str, Any]) -> float:
    """The read units for 4 KB."""
    return 1.0 if parameters.get("ConsistentRead") else 0.5
