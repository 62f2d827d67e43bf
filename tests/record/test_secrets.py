import io
import random
import stat
from pathlib import Path

import pytest
from phasepoint.formats.workload import Workload
from phasepoint.record import program_log


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ("--password=a b|-n|3", "--password=***|-n|3"),
        ("--api-key|abc|-dbPassword|x", "--api-key|***|-dbPassword|***"),
        ("HF_TOKEN=abc|-Dauth.token=abc", "HF_TOKEN=***|-Dauth.token=***"),
        ("postgres://me:abc@host/db", "postgres://me:***@host/db"),
        ("https://host/?token=abc&n=1", "https://host/?token=***&n=1"),
        ("-H|Authorization: Bearer abc", "-H|Authorization: Bearer ***"),
        ("-c|app --secret 'a b' --pwd=c; ls", "-c|app --secret '***' --pwd=***; ls"),
        ('{"password": "abc", "n": 1}', '{"password": "***", "n": 1}'),
        ("--max-tokens|100|--passes=3|--key=2|--bypass|x", None),
    ],
)
def test_secret_arguments_are_hidden_and_others_kept(words, shown):
    public = Workload(words.split("|"), [], {}, None, {}).public()
    assert "|".join(public.command) == (shown or words)


@pytest.mark.parametrize("launcher", [[], ["--launcher=env"]])
@pytest.mark.parametrize("status", [0, 2])
def test_only_one_private_file_holds_them(program, capsys, launcher, status):
    script = f'echo "$API $0 $1"; test "$API" = not-a-real-value && exit {status}'
    words = [*launcher, "--env=API=not-a-real-value", "--", "sh", "-c", script]
    said = program.first(*words, "--password=not-a-real-password", "kept", status=status)
    assert said == "*** --password=*** kept\n" and "not-a-real" not in capsys.readouterr().err
    (holder,) = [p for p in Path().rglob("*") if p.is_file() and b"not-a-real" in p.read_bytes()]
    assert stat.S_IMODE(holder.stat().st_mode) == 0o600


def test_a_secret_across_two_blocks_of_output_is_hidden(monkeypatch):
    rng = random.Random(0)
    for _ in range(200):
        monkeypatch.setattr(program_log, "_BLOCK_BYTES", rng.randint(1, 20))
        text = "".join(rng.choices(["hunter2", "hunt", "x", "\n"], k=20))
        program_log.copy_hidden(io.BytesIO(text.encode()), hidden := io.BytesIO(), ["hunter2"])
        assert hidden.getvalue().decode() == text.replace("hunter2", "***")


def test_a_secret_in_the_name_of_a_file_is_hidden_and_the_file_followed(program, write):
    words = ["--env=KEY=fake-1", "--", "sh", "-c", 'echo $KEY; test -e "$0" || test -e $KEY; true']
    assert program.first(*words, "--password=fake-password") == program.again() == "***\n"
    holders = [p.name for p in Path().rglob("*") if p.is_file() and b"fake-" in p.read_bytes()]
    assert holders == ["workload.private.json"] and program.change() is None
    write("fake-1", "")
    assert program.change() == "*** is new"
