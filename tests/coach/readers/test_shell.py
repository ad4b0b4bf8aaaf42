import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coach.readers.shell import read_shell

ACTIONS = {
    "test": [
        *("pytest", "python3.12 -m pytest -q", ".venv/bin/pytest -x 2>&1 | tail -5", "python -m unittest"),
        *("cd api && uv run --with x pytest", "(source .venv/bin/activate && pytest)", "CI=1 timeout 60 npm test"),
        *("npm run test:unit", "pnpm --filter web test", "npx vitest run", "yarn jest", "node --test", "bun test"),
        *("cargo +nightly test", "cargo nextest run", "go test ./...", "make -j4 check", "make -C api test"),
        *("./gradlew clean test", "mvn -q verify", "mix test", "bundle exec rspec", "python manage.py test"),
        *("uv --directory api run pytest", "bash -euo pipefail -c 'pytest -q'", "bash -x -c pytest", "pdm run test"),
        *("python run_tests.py -e dev", "python -m django test", "deno task test", "./gradlew testDebugUnitTest"),
        *("./gradlew :app:testDebugUnitTest", "xcodebuild -scheme App test", "forge test", "npx hardhat test"),
        *("docker run --rm -v a:b image pytest", "ssh box 'cd app && npm test'", "mise exec -- python -m pytest"),
        *(".venv/Scripts/pytest.exe", "npx tsx a.test.ts", "pnpm --filter web exec vitest", "mise run test"),
        *("./scripts/run_tests.sh", "bash test.sh", "run-tests", "bash -lc 'cd x; tox'", "pytest > out.log"),
        *(
            "for f in a b; do pytest $f; done",
            "docker compose exec -T web pytest",
            "blq run test",
            "coverage run -m pytest",
        ),
    ],
    "git": [
        *("git add -A", "git -C /x -c a=b commit -m 'run pytest'", "/usr/bin/git push", "cd x\ngit push"),
        "git commit -m \"$(cat <<'EOF'\nFix it; don't fail\npytest passes\nEOF\n)\"",
    ],
    "search": ["grep pytest setup.cfg", "rg 'git commit' | head", "git grep push", "find . -name test", "ls tests"],
    "read": ["cat tests/test_a.py", "head -n 20 a", "nl -ba a | sed -n '1,9p'", "sed -n 1,5p a", "cat a 2>/dev/null"],
    "edit": [
        "sed -ri s/a/b/ a.py",
        *(
            "sed -i.bak 's/a/b/' a.py",
            "perl -pi -e 's/a/b/' a.py",
            "echo x >> a.py",
            "echo x | tee a.py",
            "git apply p",
        ),
        "cat > a.py <<EOF\npytest\ngit push\nEOF",
        "python3 - <<'E'\nfrom pathlib import Path\nPath('a.py').write_text('x')\nE",
        "cat > a.py <<EOF\n" + "x = 1\n" * 9000 + "EOF",
    ],
    "other": [
        *("pip install pytest", "uv add pytest", "npm install jest", "which pytest", "pytest --version", "test -f a"),
        *("git log --grep commit", "git stash push", "git status", "make build", "python -c 'import pytest'"),
        *("pytest -h", "npm run lint:tests", "make clean-test", "python scripts/gen_test_data.py"),
        *("docker logs api-test", "ssh box pip install pytest", "docker run python ls test", "forge build"),
        *("cargo run test", "mkdir test", "go vet ./test", "jetsam save 'git add'"),
    ],
    "idle": ["echo 'git push; pytest'", "# pytest", "", "f() { pytest; }", "echo x > /dev/null"],
}


@pytest.mark.parametrize(
    ("action", "line"),
    [pytest.param(action, line, id=line[:40]) for action, lines in ACTIONS.items() for line in lines],
)
def test_what_a_line_does(action, line):
    acts, _ = read_shell(line, "/p")
    assert ({act.action for act in acts} - {"idle"} or {"idle"}) == {action}


@pytest.mark.parametrize("line", ["head -c 1k a", "sed -n -e 1,5p -e 9p a", "awk -F , '{print $1}' a"])
def test_the_value_of_an_option_is_not_a_file(line):
    assert [act.path for act in read_shell(line, "/p")[0]] == ["/p/a"]


@pytest.mark.parametrize(
    "line",
    ["cat > a.py <<EOF; pytest\nx = 1\nEOF", "cat > a.py <<'EOF'\n" + "x = 1 << 2\n" * 9000 + "EOF\npytest"],
    ids=["same line", "long"],
)
def test_what_follows_a_here_document_counts(line):
    assert [act.action for act in read_shell(line, "/p")[0]] == ["idle", "edit", "test"]


def test_paths_follow_cd():
    assert read_shell("cd src && cat ../a.py", "/p")[0][-1].path == "/p/a.py"


@pytest.mark.parametrize(
    ("line", "summary"),
    [
        ("KEY=secret curl -H 'Authorization: secret' https://secret", "curl"),
        ("cd secret && git -C secret commit -m secret && git push secret", "git commit, git push"),
        ("echo secret", "echo"),
        ("kubectl -n secret get pods; docker --context secret ps", "kubectl, docker"),
        ("uv --directory secret sync", "uv sync"),
        ("bash -e secret.sh", "bash"),
        ("cat <<A <<B\nsecret\nA\nsecret x\nB", "cat"),
        ("$secret run", ""),
        ("python secret.py secret", "python"),
        ("python -m pytest secret", "pytest"),
    ],
)
def test_the_summary_holds_no_argument(line, summary):
    assert read_shell(line, "/p")[1] == summary


PIECES = [*"'\"`$(){}<>|&;\\\n #é\U0010ffff\ud800\x00", "<<E", "\nE\n", "git ", "uv run ", "bash -c ", "sed -i ", "cd "]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_is_read(line):
    acts, summary = read_shell(line, "/p")
    assert acts
    assert summary.isprintable()
