"""`Pyresque\\Job`, and a PHP class for each Python job, which PHP's dashboards need too."""

import contextlib
import inspect
import re
from collections.abc import Iterable
from inspect import Parameter
from typing import Any, get_args

from msgspec import Struct
from msgspec import inspect as types

from pyresque.handlers import ClassDefinition
from pyresque.jobs.arguments import kinds
from pyresque.jobs.arguments.binding import annotation_of, signature_of
from pyresque.jobs.arguments.coercion import coercion_for
from pyresque.jobs.definition import Definition
from pyresque.migration import php, php_types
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
_OPTIONS = r"array{delay?: float, at?: float|\DateTimeInterface, unique?: bool, front?: bool}"
_DEFAULT = r"\Pyresque\Job::DEFAULT"


class Stubs(Struct, frozen=True):
    source: str
    classes: list[str]
    skipped: list[str]
    """The names that the language does not allow."""


class _Parameter(Struct, frozen=True):
    variable: str
    declared: str
    documented: str
    default: str = ""
    entry: str = ""
    """What it adds to the job's arguments. Without one, it is an array of them."""

    def __str__(self) -> str:
        return f"{self.declared} {self.variable} = {self.default}".strip(" =")


def generate(definitions: Iterable[Definition], *, bundle: bool = False) -> Stubs:
    jobs = sorted(definitions, key=lambda job: job.name.lower())
    possible = [job for job in jobs if _is_class_name(job.name.removeprefix("\\"))]
    source = php.fill(
        "stubs.php.in",
        job=php.fill("job.php.in"),
        traits=php.fill("traits.php.in") if possible else "",
        classes="\n".join(_stub(job, bundle) for job in possible),
    )
    skipped = [job.name for job in jobs if job not in possible]
    return Stubs(source.rstrip() + "\n", [job.name for job in possible], skipped)


def _is_class_name(name: str) -> bool:
    return bool(_CLASS_NAME.fullmatch(name)) and not _RESERVED.fullmatch(name.split("\\")[-1])


def _stub(job: Definition, bundle: bool) -> str:
    namespace, _, name = job.name.removeprefix("\\").rpartition("\\")
    parameters, result = _parameters(job), _result(job)
    taken = {one.variable[1:] for one in parameters}
    options = _Parameter(f"${_free('options', taken)}", "array", _OPTIONS, "[]")
    listed = ", ".join(map(str, parameters))
    methods = {
        "enqueue": "string|false",
        "enqueueTracked": "string|false",
        "enqueueAndWait": result,
    }
    methods |= {"make": "self"} if bundle else {}
    class_tags = [f"@method static {kind} {method}({listed})" for method, kind in methods.items()]
    tags = [f"@param {one.documented} {one.variable}" for one in (*parameters, options)]
    tags.append(rf"@return \Pyresque\Job<{result}>")
    key = f", 'unique_key' => {php.string(job.unique_key)}" if job.unique_key else ""
    return php.fill(
        "class.php.in",
        namespace=f"{namespace} " if namespace else "",
        name=name,
        parent=f" extends \\{BUNDLE_CLASS}" if bundle else "",
        trait="BundleStub" if bundle else "Stub",
        queue=php.string(job.queue),
        options=f"['unique' => true{key}]" if job.unique else "[]",
        class_doc=php.docblock("", class_tags, indent=4),
        dispatch_doc=php.docblock(_docstring(job), tags, indent=8),
        parameters=listed,
        parameters_and_options=", ".join(map(str, [*parameters, options])),
        variables=", ".join(one.variable for one in parameters),
        options_variable=options.variable,
        args=_arguments(parameters),
    )


def _arguments(parameters: list[_Parameter]) -> str:
    """The expression that makes the job's arguments."""
    parts = [one.variable for one in parameters if not one.entry]
    if entries := ", ".join(one.entry for one in parameters if one.entry):
        has_defaults = any(one.entry and one.default for one in parameters)
        parts.insert(0, f"self::given([{entries}])" if has_defaults else f"[{entries}]")
    return " + ".join(parts) or "[]"


def _parameters(job: Definition) -> list[_Parameter]:
    if job.batch_size:
        return [_Parameter("$args", "array", _item(job.binder.coercions["item"].kind), "[]")]
    every = () if isinstance(job, ClassDefinition) else job.binder.signature.parameters.values()
    if isinstance(job, ClassDefinition) or any(p.kind is p.VAR_POSITIONAL for p in every):
        return [_Parameter("$args", "array", "array<mixed>", "[]")]
    in_order = sorted(every, key=lambda p: (p.kind is p.VAR_KEYWORD, p.default is not p.empty))
    return [_parameter(job, one) for one in in_order]


def _parameter(job: Definition, parameter: Parameter) -> _Parameter:
    name, coercion = parameter.name, job.binder.coercions.get(parameter.name)
    is_reserved = _RESERVED_VARIABLE.fullmatch(name)
    variable = f"${_free(name, job.binder.signature.parameters) if is_reserved else name}"
    kind = coercion.kind if coercion else kinds.ANY
    declared, documented = php_types.declared(kind), php_types.documented(kind)
    if parameter.kind is parameter.VAR_KEYWORD:
        return _Parameter(variable, "array", f"array<string, {documented}>", "[]")

    is_moment = any(isinstance(one, types.DateTimeType) for one in kinds.options_of(kind))
    entry = f"{php.string(name)} => {f'self::moment({variable})' if is_moment else variable}"
    takes_null = php_types.takes_null(kind)
    if parameter.default is parameter.empty:
        declared = f"?{declared}" if declared and takes_null else declared
        return _Parameter(variable, declared, documented, "", entry)
    if takes_null and parameter.default is not None:  # null means None, and so not the default
        return _Parameter(variable, "", php_types.union([documented, _DEFAULT]), _DEFAULT, entry)
    documented = documented if takes_null else php_types.union([documented, "null"])
    entry = f"{entry} ?? {_DEFAULT}"
    return _Parameter(variable, declared and f"?{declared}", documented, "null", entry)


def _free(name: str, taken: Iterable[str]) -> str:
    while name in taken:
        name += "_"
    return name


def _item(kind: types.Type) -> str:
    """Of a batch. PHP can only send an array, so a single value goes inside one."""
    documented = php_types.documented(kind)
    return documented if documented.startswith(("array", "list")) else f"array<{documented}>"


def _result(job: Definition) -> str:
    function: Any = job.target.perform if isinstance(job, ClassDefinition) else job.target
    with contextlib.suppress(Exception):  # no worker reads this annotation, so it may be anything
        returned = signature_of(function).return_annotation
        annotation = annotation_of(
            function, Parameter("result", Parameter.KEYWORD_ONLY, annotation=returned)
        )
        options = [annotation]
        if job.batch_size and annotation is not type(None):
            [item] = get_args(annotation)
            options = list(get_args(item)) if kinds.is_union(item) else [item]
        return php_types.union(
            php_types.documented(coercion_for(option).kind, is_result=True)
            for option in options
            if not (isinstance(option, type) and issubclass(option, BaseException))
        )
    return "mixed"


def _docstring(job: Definition) -> str:
    has_its_own = inspect.isroutine(job.target) or inspect.isclass(job.target)
    return inspect.cleandoc(job.target.__doc__ or "") if has_its_own else ""
