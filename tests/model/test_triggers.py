"""Which shell lines a memory's command matches."""

import random

import pytest

from zmem.model.triggers import invocations, runs_any

RUNS = {
    "git commit": [
        "git commit -m 'x'",
        "cd web && git add -A && git commit -m x",
        "GIT_AUTHOR_NAME=a LANG='C x' git commit",
        "sudo -u deploy git commit",
        "env -u X A=1 timeout 30 nice -n 5 git commit",
        "git -C ../other -c user.name=x --no-pager commit",
        "/usr/bin/git commit",
        "(cd x; git commit) 2>&1 | tail -3",
        "if git diff --quiet; then echo no; else git commit -am x; fi",
        "{ git commit; }",
        "git \\\n  commit",
        "make test ||\ngit commit",
        "bash -lc 'cd x && git commit -m y'",
        'echo "$(git commit -m x)"',
        "echo `git commit`",
        "cat > notes <<'EOF'\nit's long\nEOF\ngit commit -F notes",
        "git commit -m \"$(cat <<'EOF'\nDon't (ever) push\nEOF\n)\"",
        "echo " + "x" * 20_000 + " && git commit",
        "ls | xargs -n 1 git commit -m",
        ">log git commit",
    ],
    "git push --force": ["git push origin main --force", "git push -f", "git push -uf origin x"],
    "rm -rf": ["rm -fr build", "rm -r -f build", "rm build --force --recursive", "sudo rm -rfv x"],
    "pnpm --filter api test": ["pnpm test --filter api", "pnpm --filter=api test"],
    "kubectl delete": ["kubectl -n prod delete pod x", "kubectl --context=prod delete pod x"],
    "pytest": ["uv run --with x pytest -q", "python3.12 -m pytest", ".venv/bin/pytest"],
    "npx playwright test": ["npx -y playwright test"],
    "playwright test": ["npx playwright@1.50 test"],
    "./scripts/deploy.sh": ["bash scripts/deploy.sh prod", "cd scripts && ./deploy.sh"],
    "rails db": ["bin/rails db:drop"],
    "go test -bench": ["go test -bench=. ./..."],
    "sudo": ["sudo ls"],
    "cd web && npm publish": ["npm publish"],
}
DOES_NOT_RUN = {
    "git commit": [
        "echo git commit",
        "echo 'x; git commit'",
        'echo "done && git commit"',
        'echo "say \\"; git commit"',
        "echo '$(git commit)'",
        "echo $'it\\'s; git commit'",
        "ls # then; git commit",
        "grep -r 'git commit' docs",
        "cat <<EOF\ngit commit\nEOF",
        "cat <<-'END' > x\n\tgit commit\n\tEND\nls",
        "gh pr create --body \"$(cat <<'EOF'\nRun `git commit`\ngit commit\nEOF\n)\"",
        "git log --grep commit",
        "git commit-tree x",
        "git commit --help",
        "legit commit",
        "python -c 'git commit'",
        "echo x > git commit",
    ],
    "git": ["command -v git", "which git", "cd git"],
    "git push": ["git stash push", "git commit -m push", "git push --dry-run"],
    "git push --force": ["git push", "git push --force-with-lease", "git push; rm --force x"],
    "git commit --amend": ["git commit -am x", "git commit -m '--amend'"],
    "rm -rf": ["rm -f x", "rm -r x"],
    "pnpm --filter api test": ["pnpm --filter web test", "pnpm --filter api build"],
    "npm test": ["npm run testing", "pnpm test"],
}


def cases(table):
    return [pytest.param(trigger, line, id=line[:50]) for trigger, lines in table.items() for line in lines]


@pytest.mark.parametrize(("trigger", "line"), cases(RUNS))
def test_a_command_that_would_run_matches(trigger, line):
    assert runs_any(invocations(line), [trigger])


@pytest.mark.parametrize(("trigger", "line"), cases(DOES_NOT_RUN))
def test_a_command_that_is_only_named_does_not_match(trigger, line):
    assert not runs_any(invocations(line), [trigger])


@pytest.mark.parametrize(
    ("line", "runs"),
    [
        (r"Set-Location C:\src\; git push", True),
        (r"& 'C:\Program Files\Git\cmd\git.exe' push", True),
        ("$env:GIT_TRACE = '1'; Git push", True),
        ("$out = git push", True),
        ("if ($LASTEXITCODE -eq 0) { git push }", True),
        ("git `\r\n  push", True),
        (r'cd "C:\src\"; git push', True),
        ("cmd /c git push", True),
        ('pwsh -NoProfile -Command "git push"', True),
        ('Write-Host "`"; git push"', False),
        ("$text = @'\nit's\ngit push\n'@", False),
        ("<# first\ngit push #> ls", False),
        ("$name = 'git' + ' push'", False),
    ],
)
def test_powershell_is_read_by_its_own_rules(line, runs):
    assert runs_any(invocations(line, powershell=True), ["git push"]) == runs


def test_a_cmdlets_flags_match_in_any_order_and_case():
    running = invocations("remove-item dist -force -recurse", powershell=True)

    assert runs_any(running, ["Remove-Item -Recurse -Force"])


def test_no_text_in_single_quotes_ever_matches_and_a_command_after_it_always_does():
    rng = random.Random(1)
    pieces = ["git push", ";", "&&", "|", "\n", '"', "$(", ")", "`", "\\", "<<EOF", "#", " ", "{", "}", ">"]
    for _ in range(500):
        line = f"echo '{''.join(rng.choices(pieces, k=12))}'"
        for powershell in (False, True):
            assert not runs_any(invocations(line, powershell=powershell), ["git push"]), line
            assert runs_any(invocations(f"{line}; git push", powershell=powershell), ["git push"]), line


def test_any_line_is_read_to_its_end():
    rng = random.Random(2)
    pieces = [*"'\"`\\$(){}<>|&;#@\n= ", "$(", "<<", "bash -c ", "sudo ", "eval ", "x", "\0"]
    lines = ["".join(rng.choices(pieces, k=40)) for _ in range(2_000)] + ["$(" * 5_000, "sudo " * 5_000]
    for line in lines:
        for powershell in (False, True):
            assert runs_any(invocations(f"git push\n{line}", powershell=powershell), ["git push"])
