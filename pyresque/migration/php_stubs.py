"""A PHP class for each Python job: it enqueues, and lets PHP's dashboards show the job."""

import re
from collections.abc import Iterable
from inspect import Parameter

from msgspec import Struct
from msgspec import inspect as types

from pyresque.handlers import ClassDefinition
from pyresque.jobs.arguments.kinds import options_of
from pyresque.jobs.definition import Definition
from pyresque.migration import php
from pyresque.wire.payload import BUNDLE_CLASS

_WORD = r"[A-Za-z_\x80-\U0010ffff][\w\x80-\U0010ffff]*"
_CLASS_NAME = re.compile(rf"(?!(?i:namespace)\\)(?:{_WORD}\\)*{_WORD}")
_RESERVED = re.compile(
    "abstract|and|array|as|bool|break|callable|case|catch|class|clone|const|continue|declare|"
    "default|die|do|echo|else|elseif|empty|end(declare|for|foreach|if|switch|while)|eval|exit|"
    "extends|false|final|finally|float|fn|for|foreach|function|global|goto|if|implements|"
    "(include|require)(_once)?|instanceof|insteadof|int|interface|isset|iterable|list|match|mixed|"
    "namespace|never|new|null|object|or|parent|print|private|protected|public|readonly|return|"
    "self|static|string|switch|throw|trait|true|try|unset|use|var|void|while|xor|yield|"
    "__(class|dir|file|function|line|method|namespace|property|trait)__|__halt_compiler",
    re.IGNORECASE,
)
_RESERVED_VARIABLE = re.compile("this|GLOBALS|_(SERVER|GET|POST|FILES|COOKIE|SESSION|REQUEST|ENV)")
_TYPES: dict[type | tuple[type, ...], str] = {
    types.BoolType: "bool",
    types.IntType: "int",
    types.FloatType: "float",
    (types.StrType, types.UUIDType, types.DecimalType): "string",
    (types.DateTimeType, types.DateType): "\\DateTimeInterface",
    (types.CollectionType, types.TupleType, types.DictType, types.NamedTupleType): "array",
    (types.StructType, types.DataclassType, types.TypedDictType): "array",
    types.NoneType: "null",
}


class Stubs(Struct, frozen=True):
    source: str
    classes: list[str]
    skipped: list[str]
    """The names that the language does not allow."""


def generate(definitions: Iterable[Definition], *, bundle: bool = False) -> Stubs:
    jobs = sorted(definitions, key=lambda job: job.name.lower())
    possible = [job for job in jobs if _is_class_name(job.name.removeprefix("\\"))]
    return Stubs(
        php.fill("stubs.php.in", classes="\n".join(_stub(job, bundle) for job in possible)),
        [job.name for job in possible],
        [job.name for job in jobs if job not in possible],
    )


def _is_class_name(name: str) -> bool:
    return bool(_CLASS_NAME.fullmatch(name)) and not _RESERVED.fullmatch(name.split("\\")[-1])


def _stub(job: Definition, bundle: bool) -> str:
    namespace, _, name = job.name.removeprefix("\\").rpartition("\\")
    parameters, args = _interface(job)
    values = {"parameters": parameters, "args": args, "queue": php.string(job.queue)}
    members = php.fill("bundled.php.in" if bundle else "plain.php.in", **values).rstrip()
    if job.policy.replies:
        members += php.fill("reply.php.in", **values).rstrip()
    return php.fill(
        "class.php.in",
        **values,
        namespace=f"{namespace} " if namespace else "",
        name=name,
        parent=f" extends \\{BUNDLE_CLASS}" if bundle else "",
        members=members,
    )


def _interface(job: Definition) -> tuple[str, str]:
    """The parameter list, and the expression that makes the job's arguments of it."""
    if isinstance(job, ClassDefinition) or job.batch_size:
        return "array $args = []", "$args"
    every = job.binder.signature.parameters.values()
    if any(p.kind is p.VAR_POSITIONAL for p in every):
        return "array $args = []", "$args"

    declared: list[str] = []
    required: list[str] = []
    optional: list[str] = []
    rest: list[str] = []
    taken = {p.name for p in every}
    for p in sorted(every, key=lambda p: (p.kind is p.VAR_KEYWORD, p.default is not p.empty)):
        variable = _variable(p.name, taken)
        if p.kind is p.VAR_KEYWORD:
            declared.append(f"array {variable} = []")
            rest.append(variable)
        else:
            is_optional = p.default is not p.empty
            declared.append(_type(job, p) + variable + (" = null" if is_optional else ""))
            pair = f"{php.string(p.name)} => {_sent(job, p, variable)}"
            (optional if is_optional else required).append(pair)
    parts = [f"[{', '.join(required)}]"] if required else []
    parts += [f"self::given([{', '.join(optional)}])"] if optional else []
    return ", ".join(declared), " + ".join(parts + rest) or "[]"


def _variable(name: str, taken: set[str]) -> str:
    if _RESERVED_VARIABLE.fullmatch(name):
        while name in taken:
            name += "_"
    return f"${name}"


def _sent(job: Definition, parameter: Parameter, variable: str) -> str:
    """A DateTime's own JSON is ambiguous in the hour that the clocks repeat, so send its offset."""
    if "DateTimeInterface" in (declared := _type(job, parameter)):
        options = options_of(job.binder.coercions[parameter.name].kind)
        if any(isinstance(option, types.DateTimeType) for option in options):
            text = f"{variable}->format('Y-m-d\\TH:i:s.uP')"
            return f"{variable} ? {text} : null" if declared.startswith("?") else text
    return variable


def _type(job: Definition, parameter: Parameter) -> str:
    """With its trailing space. Nothing where PHP 7 has no way to say it."""
    if parameter.name not in job.binder.coercions:
        return ""
    names = _type_names(job.binder.coercions[parameter.name].kind)
    mark = "?" if "null" in names or parameter.default is not parameter.empty else ""
    names.discard("null")
    return f"{mark}{names.pop()} " if len(names) == 1 and "" not in names else ""


def _type_names(kind: types.Type) -> set[str]:
    match kind:
        case types.UnionType(types=options):
            return {name for option in options for name in _type_names(option)}
        case types.Metadata(type=inner):
            return _type_names(inner)
        case types.LiteralType(values=values):
            return _type_names_of(values)
        case types.EnumType(cls=members):
            return _type_names_of(member.value for member in members)
    return {next((name for known, name in _TYPES.items() if isinstance(kind, known)), "")}


def _type_names_of(values: Iterable[object]) -> set[str]:
    return {name for value in values for name in _type_names(types.type_info(type(value)))}
