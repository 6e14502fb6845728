"""Generated PHP and Python."""

import ast
import enum
import json
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NotRequired, TypedDict

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyresque import job
from pyresque.jobs.arguments.binding import Binder
from pyresque.jobs.batch import BatchDefinition
from pyresque.jobs.definition import Definition
from pyresque.migration import handover, php_stubs, python_stubs
from pyresque.migration.samples import Sample
from pyresque.wire.payload import parse

needs_php = pytest.mark.skipif(not shutil.which("php"), reason="needs php on the PATH")

HOSTILE = [
    "x'); touch('pwned'); //",
    'x"); open("pwned", "w"); ("',
    "*/ ?> <?php touch('pwned'); /*",
    "{${touch('pwned')}}\n$x",
    "ends in \\",
    "@@lua@@ @@name@@",
    "é\u202e\0\nLUA;",
]
RECORDER = """
    class Resque_Event { static function trigger() {} }
    class Resque {
        static function redis() { return new self(); }
        function getPrefix() { return ''; }
        function eval($script, $keys, $argv) {
            $job = json_decode($argv[1], true);
            echo json_encode([$argv[0], $job['class'], $job['args'][0], (bool) $argv[2]]), "\\n";
        }
    }
"""


def php(folder, code):
    options = ["-d", "display_errors=1", "-d", "error_reporting=-1"]
    done = subprocess.run(["php", *options, "-r", code], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert not (folder / "pwned").exists()
    return [json.loads(line) for line in done.stdout.splitlines()]


@needs_php
def test_php_stubs_enqueue_what_the_python_job_takes(site):
    @site.jobs
    def _():
        import datetime  # noqa: F401
        import enum
        import pathlib
        import typing

        @job(r"\App\Jobs\Thumbnail", queue="images")
        def thumbnail(path: str, width: int = 200, *, this: list[int], **more): ...

        @job("Embed", batch=8)
        def embed(items: list[dict]): ...

        @job("Kinds")
        def kinds(
            a: "datetime.datetime",
            b: typing.Literal["x"] | None,
            c: int | str,
            d: pathlib.Path | str,
            e: typing.Annotated[float, "m"],
            f: enum.IntEnum("F", "one"),
            g: bool = True,
        ): ...

    assert "Skipped Echo" in site.cli("stubs", "php", "-o", "stubs.php")
    source = (site.folder / "stubs.php").read_text()
    assert "(string $path, array $this_, ?int $width = null, array $more = [])" in source
    assert "(\\DateTimeInterface $a, ?string $b, $c, $d, float $e, int $f, ?bool $g" in source
    assert "$item" not in source
    assert subprocess.run(["php", "-l", "stubs.php"], cwd=site.folder).returncode == 0

    calls = r"""
        class Mark { const REAL = true; }
        require 'stubs.php';
        App\Jobs\Thumbnail::enqueue('a.png', [1]);
        App\Jobs\Thumbnail::enqueueTracked('a.png', [], 0, ['z' => 1]);
        Pid::enqueue();
        try { App\Jobs\Thumbnail::enqueue([], []); } catch (TypeError $e) { echo "\"typed\"\n"; }
        echo json_encode([Mark::REAL, (new Pid())->getName()]);
    """
    name = r"App\Jobs\Thumbnail"
    assert php(site.folder, RECORDER + calls) == [
        ["images", name, {"path": "a.png", "this": [1]}, False],
        ["images", name, {"path": "a.png", "this": [], "width": 0, "z": 1}, True],
        ["default", "Pid", [], False],
        "typed",
        [True, "Pid"],
    ]


class Size(enum.Enum):
    SMALL = "s"
    LARGE = "l"


@dataclass
class Part:
    sku: str
    parts: list["Part"] = field(default_factory=list)


class Hit(TypedDict):
    score: float
    seen: NotRequired[datetime]


class Buyer(pydantic.BaseModel):
    user_id: int = pydantic.Field(alias="userId")
    note: str | None = None


def test_a_stubs_docblock_has_the_handlers_types_and_docstring():
    def find(size: Size, buyer: Buyer, ids: dict[int, tuple[int, bool]], *, options=1) -> list[Hit]:
        """Finds things.

        In the catalogue.
        """

    def weigh(parts: list[Part]) -> list[int | ValueError]: ...

    def embed(texts: list[str]) -> "OnlyForTypeCheckers": ...  # noqa: F821

    jobs = [Definition("Find", find), BatchDefinition("Weigh", weigh, 8)]
    source = php_stubs.generate([*jobs, BatchDefinition("Embed", embed, 8)]).source
    for line in (
        "Finds things.",
        "In the catalogue.",
        "@param 's'|'l' $size",
        "@param array{userId: int, note?: string|null} $buyer",
        "@param array<int, array{int, bool}> $ids",
        "@param mixed $options",
        r"@return \Pyresque\Job<list<array{score: float|int, seen?: string}>>",
        "@param array{sku: string, parts?: list<array{sku: string, parts?: list<mixed>}>} $args",
        r"@return \Pyresque\Job<int>",
        "@param array<string> $args",
        r"@return \Pyresque\Job<mixed>",
    ):
        assert f"* {line}\n" in source
    assert r"$options = \Pyresque\Job::DEFAULT, array $options_ = []): \Pyresque\Job" in source


@needs_php
def test_with_no_python_jobs_there_is_still_the_handle(site):
    (site.folder / "jobs.py").unlink()
    assert "No Python jobs" in site.cli("stubs", "php", "-o", "stubs.php")
    calls = r"require 'stubs.php'; require 'stubs.php'; Pyresque\Job::enqueue('q', 'A');"
    assert php(site.folder, RECORDER + calls) == [["q", "A", None, True]]


@needs_php
def test_docstrings_values_and_keys_stay_text_in_php_stubs(tmp_path):
    def handler(): ...

    def typed(value, record): ...

    handler.__doc__ = "\n".join([*HOSTILE, "@return never", "ends in *"])
    record = TypedDict("Record", dict.fromkeys(HOSTILE, int))
    typed.__annotations__ = {"value": Literal[*HOSTILE], "record": record}
    jobs = [Definition("A", handler), Definition("B", typed, unique=True, unique_key=HOSTILE[2])]
    (tmp_path / "stubs.php").write_text(php_stubs.generate(jobs).source, encoding="utf-8")
    code = "require 'stubs.php'; $doc = (new ReflectionMethod('A::dispatch'))->getDocComment();"
    [[doc, options]] = php(tmp_path, f"{code} echo json_encode([$doc, B::OPTIONS]);")
    assert "ends in *" in doc and re.findall(r"\s(@\w+)", doc) == ["@param", "@return"]
    assert options == {"unique": True, "unique_key": HOSTILE[2]}


@needs_php
def test_names_stay_text_in_php_stubs(tmp_path):
    impossible = [*HOSTILE, "List", r"App\int", "Mailer::send", "1st", r"namespace\A", r"A\\B"]
    jobs = [Definition(name, lambda: None) for name in [*impossible, "Exception", "Countable"]]
    jobs += [Definition(f"Café\\J{n}", lambda: None, queue=text) for n, text in enumerate(HOSTILE)]
    stubs = php_stubs.generate(jobs)
    (tmp_path / "stubs.php").write_text(stubs.source, encoding="utf-8")
    calls = "".join(f"Café\\J{n}::enqueue();" for n in range(len(HOSTILE)))
    assert [
        call[0] for call in php(tmp_path, f"{RECORDER} require 'stubs.php'; {calls}")
    ] == HOSTILE
    assert sorted(stubs.skipped) == sorted(impossible)


@needs_php
def test_names_stay_text_in_the_hand_over_script(tmp_path):
    source = handover.script({text: text for text in HOSTILE}, HOSTILE[0], HOSTILE[2])
    (tmp_path / "worker.php").write_text(source)
    code = """
        class Resque {} class Resque_Redis {} class Resque_Event { static function listen() {} }
        require 'worker.php';
        echo json_encode(Pyresque_HandOver::RULES);
    """
    (tmp_path / "main.php").write_text(f"<?php {code}")
    output = subprocess.check_output(["php", "main.php"], cwd=tmp_path)
    assert json.loads(output.splitlines()[-1]) == [[text, text] for text in HOSTILE]


def test_handover_lists_every_python_job_by_default_and_replaces_no_file_unasked(site):
    assert "mark" in site.json("handover", "-o", "worker.php")["classes"]
    assert "add --yes" in site.cli("handover", "Other", "-o", "worker.php", code=1)
    assert "['mark', '{queue}_py']," in (site.folder / "worker.php").read_text()


def test_drafted_handlers_are_typed_and_fit_the_payloads_that_they_came_from(site):
    date = {"date": "2020-01-01 00:00:00.000000", "timezone_type": 3, "timezone": "UTC"}
    first = {"note": "s3cret", "to": [1], "at": date, "price": 1, "tags": [], "from": "x"}
    site.resque.enqueue("q", r"App\SendHTMLMail", first, bundle={"kernel.debug": True})
    second = {"to": [], "at": date, "price": 1.5, "tags": {"a": None}}
    site.resque.enqueue_in(60, "q", r"App\SendHTMLMail", second)
    site.push_raw('{"class":"Sum","args":[1,2]}')
    for text in HOSTILE:
        site.push(text, {text: 1})

    assert "Skipped" in site.cli("stubs", "python", "q", "-o", "jobs.py", "--yes")
    source = (site.folder / "jobs.py").read_text()
    functions = {f.name: ast.unparse(f.args) for f in ast.parse(source).body if hasattr(f, "args")}
    assert functions["send_html_mail"] == (
        "to: list[int], at: datetime, price: float, tags: dict[str, Any], "
        "note: str | None=None, **others: Any"
    )
    assert functions["sum_2"] == "*args: int"
    assert "s3cret" not in source
    classes = site.json("check", "q", "--ignore-unknown")["classes"]
    unhandled = {one["class_name"] for one in classes if not one["handler"]}
    assert unhandled == {text for text in HOSTILE if not text.isprintable()}
    assert not (site.folder / "pwned").exists()


def test_a_draft_has_one_parameter_for_all_the_spellings_of_a_key():
    each_args = [{"userId": 1, "0": "a"}, {"user-id": 2, "x": 1, "X": 2}]
    payloads = [parse(json.dumps({"class": "A", "args": [args]}).encode()) for args in each_args]
    source = python_stubs.generate(Sample("waiting", "q", one) for one in payloads).source
    assert "(*args: str, user_id: int, **others: Any)" in source


@needs_php
def test_a_php_stub_sends_a_moment_that_is_certain_in_a_repeated_hour(tmp_path):
    def remind(at: datetime, until: datetime | None = None): ...

    (tmp_path / "stubs.php").write_text(php_stubs.generate([Definition("Remind", remind)]).source)
    calls = """
        require 'stubs.php';
        $zone = new DateTimeZone('Europe/Berlin');
        Remind::enqueue((new DateTime('@1792888200'))->setTimezone($zone));
        Remind::enqueue((new DateTime('@1792891800'))->setTimezone($zone), new DateTime('@0'));
    """
    first, second = (Binder(remind).named(call[2]) for call in php(tmp_path, RECORDER + calls))
    assert (first["at"].timestamp(), first["until"]) == (1792888200, None)
    assert (second["at"].timestamp(), second["until"].timestamp()) == (1792891800, 0)


KEYS = st.sampled_from(["a", "b", "args", "others", "int", "class", "0", "Any"]) | st.text()
KEYS |= st.sampled_from(["A", "a_b", "aB", "a-b", "ab", "_a", "Class", "1"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-9, 9) | st.text(max_size=2),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=5,
)
ARGS = st.dictionaries(KEYS, VALUES, max_size=3) | st.lists(VALUES, max_size=3)


@given(
    st.text(min_size=1).filter(str.isprintable), st.text(), st.lists(ARGS, min_size=1, max_size=3)
)
def test_any_payloads_draft_one_function_that_takes_them_all(name, queue, each_args):
    payloads = [parse(json.dumps({"class": name, "args": [args]}).encode()) for args in each_args]
    source = python_stubs.generate(Sample("waiting", queue, one) for one in payloads).source
    made = []
    scope = {"job": lambda name, queue: lambda function: made.append((name, queue, function))}
    exec(source.replace("from pyresque import job\n", "", 1), scope)
    [(drafted_name, drafted_queue, function)] = made
    assert (drafted_name, drafted_queue) == (name, queue)
    for one in payloads:
        Binder(function).bind(one.args)
