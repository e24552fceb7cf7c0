from pathlib import Path

import pytest

from kiosk_tui.permissions import reach

pytestmark = pytest.mark.usefixtures("project")
BYPASS = {"mode": "bypassPermissions"}


def each(text):
    """One command a line; `⏎` is a newline inside a command."""
    return pytest.mark.parametrize(
        "command", [line.strip().replace("⏎", "\n") for line in text.strip().split("\n")]
    )


def marked(command, verdict):
    return [command[start:end] for start, end in verdict.spans]


def test_a_chain_asks_only_about_the_part_that_no_rule_covers(bash):
    command, allow = "cd sub && pytest -q 'é' 2>&1 | tail -5", "Bash(pytest *) Bash(tail *)"
    verdict = bash(command, allow=allow)
    assert (verdict.decision, verdict.reason) == ("allow", "allowed by Bash(pytest *) in settings")
    command += " && touch z"
    verdict = bash(command, allow=allow)
    assert (verdict.decision, verdict.reason) == ("ask", "`touch z` is not a read-only command")
    assert marked(command, verdict) == ["touch z"]
    assert [path.parts[-2:] for path in verdict.written] == [("sub", "z")]


def test_a_redirection_is_a_write_unless_it_goes_nowhere(bash, root):
    command = "echo x > notes.txt"
    verdict = bash(command, allow="Bash(echo *)")
    assert (verdict.decision, verdict.written, verdict.read_only) == ("ask", (root / "notes.txt",), False)
    assert marked(command, verdict) == ["> notes.txt"]
    assert bash(command, allow="Edit(notes.txt)").decision == "allow"
    assert bash("echo x | tee notes.txt", allow="Bash(tee *)").decision == "ask"
    assert bash("echo x > /dev/null 2>&1").read_only


@each(r"""
    find . -name '*.bak'
    LANG=C timeout 5 nice -n 3 ls
    cat <<'EOF'⏎$(touch x)⏎EOF
    cat <<EOF | wc -l⏎in $(pwd)⏎EOF
    cat - <<'EOF' 2>&1 | tail -5⏎x⏎EOF
    f=README.md; cat "$f" # touch x
    (cd sub; cat ../README.md)
    ls \⏎  -l
    set -euo pipefail; ls
    echo 'a; touch x' "\$(touch x)" $'a\tb' $((1 + 2)) `pwd`
    for d in src tests; do (cd $d && ls) || continue; done
    case $PWD in /x) ls;; *) pwd;; esac
    grep -r K . && rg K && git log -p && git show && git diff
    grep -R one src
""")
def test_these_only_read(command, bash):
    verdict = bash(command)
    assert (verdict.decision, verdict.read_only) == ("allow", True)


@each(r"""
    find . -name '*.bak' -delete
    sort -o out in
    sort -ro out in
    sort --out=x in
    sort in {-o,out}
    sort in 2>/dev/null -o out
    git diff --out=x
    git -c core.pager=x log
    git stash -p list
    git log --pretty --output=x
    sed 's/a/b/w x' README.md
    sed 's/a/b/e' README.md
    sed 's/[/]/g;/w x/p' README.md
    awk 'BEGIN { print 1 | "sh" }'
    printf -v PATH x
    printf %n PATH
    test -v 'a[$(touch x)]'
    [[ 'a[$(touch x)]' -eq 1 ]]
    x='a[$(touch x)]'; echo $((x))
    x='$(touch x)'; echo ${x@P}
    PATH=. ls
    IFS=x; ls
    for PATH in .; do ls; done
    nice a=b/c
    ./ls
    ls() { touch x; }
    ls⏎\touch x
    ls\⏎#; touch x
    echo "$\⏎(touch x)"
    echo `echo \`touch x\``
    cat <<EOF⏎`touch x`⏎EOF
    cat <<'EOF' && touch x⏎a⏎EOF
    cat <(touch x)
    [ a > x ]
    ls >& x
    echo x 1< README.md > /dev/stdout
    echo -o x | xargs sort README.md
    echo $TOKEN
    env
    jq -n env
    unknown-wrapper ls
    if ls; then
""")
def test_these_are_not_known_to_only_read(command, bash):
    verdict = bash(command)
    assert (verdict.decision, verdict.read_only) == ("ask", False)


def test_a_file_named_like_a_flag_spoils_a_glob(bash, root):
    assert bash("find . *").decision == "allow"
    assert bash("touch -- -delete", mode="acceptEdits").decision == "ask"
    (root / "-delete").touch()
    assert bash("find . *").decision == "ask"


def test_git_asks_in_a_folder_that_would_supply_its_own_settings(bash, git):
    git("init", "--bare", "vendored")
    assert bash("git -C vendored log").decision == bash("cd vendored/refs && git log").decision == "ask"


@each("""
    cat ../outside.txt
    cat sub/away
    cat sub/aw*
    cat ~/x
    cat {README.md,../outside.txt}
    wc < ../outside.txt
    ls ..
    echo ../*
    cd .. && git status
    git -C .. log
    git diff ../outside.txt README.md
    cd sub && ls 2>&1 | wc; cat away
    cd missing; cat ../outside.txt
    true || cd sub; cat ../outside.txt
    for i in 1 2; do cat away; cd sub; done
    grep -R K sub
    grep -f ../outside.txt README.md
    cat $(echo x)
    cat /proc/self/cwd/README.md
""")
def test_a_reading_command_asks_if_what_it_reads_would(command, bash):
    assert bash(command).decision == "ask"


def test_a_change_of_directory_is_not_read_only_if_it_lasts(bash, root):
    assert bash("cd sub && ls").decision == "allow"
    assert not bash("cd sub && ls").read_only
    assert bash("(cd sub && ls)").read_only
    assert bash(f"cd {root} && ls").read_only


@each(r"""
    git -C . tag v1
    X=1 git tag v1
    env git tag v1
    env -i -u A B=1 /usr/bin/git --no-pager -c a=b tag v1
    env -S 'git tag v1'
    sudo -u me --odd flag git tag v1
    "g"it t\ag v1
    $'\x67it' {tag,v1}
    g=git; $g tag v1
    echo v1 | xargs -n 1 git tag
    sh -c 'cd sub && bash -lc "git tag v1"'
    bash <<EOF⏎git tag v1⏎EOF
    eval git tag v1
    watch 'git tag v1'
    uv run git tag v1
    find . -exec git tag {} \;
    echo "$(git tag v1)"
    while false; do (git tag v1); done
    cd sub || git tag v1
    f() { git tag v1; }
    gi\⏎t tag v1
    git tag v1; if
    time { git tag v1; }
""")
def test_a_deny_sees_through_other_spellings(command, bash):
    assert bash(command, deny="Bash(git tag *)", **BYPASS).decision == "deny"
    assert bash(command, ask="Bash(git tag *)", allow="Bash").decision == "ask"


@each("""
    echo git tag v1
    git commit -m 'git tag v1'
    cat <<'EOF'⏎git tag v1⏎EOF
    git commit -m "$(date)"
""")
def test_a_deny_leaves_mere_text_alone(command, bash):
    assert bash(command, deny="Bash(git tag *)", allow="Bash(git *)").decision == "allow"


@each("""
    git $(echo tag) v1
    $(echo git) tag v1
    sh -c "$(cat script)"
    echo tag | xargs git
""")
def test_what_might_match_a_deny_asks_even_in_bypass(command, bash):
    assert bash(command, deny="Bash(git tag *)", **BYPASS).decision == "ask"
    assert bash(command, **BYPASS).decision == "allow"


@each("""
    timeout -s KILL 5 make all
    time nice nohup stdbuf -oL command make all
    NODE_ENV=test make all
    ls | xargs make
""")
def test_an_allow_looks_through_harmless_wrappers(command, bash):
    assert bash(command, allow="Bash(make *)").decision == "allow"


@each("""
    LD_PRELOAD=x make all
    /tmp/make all
    sudo make all
    sh -c 'make all'
    ls | xargs -n1 make
    make $(touch x)
    make all > out
    watch make
    find . -delete
""")
def test_an_allow_reaches_no_further(command, bash):
    assert bash(command, allow="Bash(make *) Bash(watch *) Bash(find *)").decision == "ask"
    assert bash(command, allow=f"Bash({command})").decision == "allow"


@each("""
    python - <<'EOF' 2>&1 | tail -5⏎print("$(x)")⏎EOF
    mkdir a && cat > a/b << 'EOF'⏎x⏎EOF⏎cat > a/c <<EOF⏎$PWD⏎EOF
    while read -r line; do echo "$line" $((n + 1)); done < README.md
    make 2>&1 | tee log; echo "${PIPESTATUS[0]}"
""")
def test_allowing_the_whole_tool_covers_ordinary_scripts(command, bash):
    assert bash(command, allow="Bash", deny="Bash(rm *)").decision == "allow"


def test_a_long_command_asks_and_a_huge_one_is_refused(bash):
    command = f"echo {'x' * 10_000}"
    assert bash(command, allow="Bash").reason.endswith("is over 10,000 characters")
    assert bash(f"{command}; rm x", deny="Bash(rm *)").decision == "deny"
    assert bash(command * 10).decision == "deny"


@each(r"""
    cat .env
    cat .e"n"v
    cat .en?
    cat sub/a*
    head sub/alias
    cd sub; sed p ../.env
    base64 < .env
    cat --odd .env
    for f in README.md .env; do cat $f; done
    sudo sh -c 'cat .env'
    cp .env copy
    mv .env copy
    grep -r K
    grep -R K sub
    grep -d recurse K .
    rg --hidden K
    diff -r . sub
    cat $(ls -A)
    ls -A | xargs cat
    find . -exec cat {} +
    python3 show.py --file=.env
""")
def test_a_denied_file_stays_out_whatever_is_allowed(command, bash):
    assert bash(command, deny="Read(.env)", allow="Bash Read", **BYPASS).decision in ("ask", "deny")
    assert bash(command, allow="Bash Read", **BYPASS).decision == "allow"


@each("""
    ls -la . .env
    grep -r K src
    grep -r --include='*.py' K .
    cat README.md | rg K
    rg --files
    echo .env
""")
def test_a_deny_does_not_stop_what_cannot_show_the_file(command, bash):
    assert bash(command, deny="Read(.env)").decision == "allow"


@pytest.mark.parametrize(
    "pattern", ["APP.py", "*.py", "a[op]p.*", r"ap\p.p?", "/src/*", "**/src/**", "*.{c,py}"]
)
def test_a_search_is_stopped_by_any_kind_of_pattern(pattern, bash):
    assert bash("grep -r one", deny=f"Read({pattern})").decision == "deny"
    assert bash("grep -r one sub", deny=f"Read({pattern})").decision == "allow"


def test_a_tree_too_large_to_check_asks(bash, monkeypatch):
    monkeypatch.setattr(reach, "MAX_ENTRIES", 1)
    assert "too many to check" in bash("grep -r K src", deny="Read(.env)").reason
    assert bash("grep -r K src").decision == "allow"


def test_git_shows_content_only_where_no_denied_file_can_be(bash, git):
    def passing(**rules):
        return [c for c in wide + narrow if bash(c, deny="Read(.env)", **rules).decision == "allow"]

    wide = ["git show", "git log -p", "git diff --cached", "git show HEAD:.env", "git diff", "git grep K"]
    narrow = [
        "git log --stat",
        "git diff --stat",
        "git diff src",
        "git show HEAD:README.md",
        "git log -p README.md",
    ]
    git("init")
    git("add", ".")
    git("commit", "-m", "First")
    assert passing() == passing(allow="Bash(git *)") == passing(**BYPASS) == narrow
    git("rm", "--cached", ".env")
    assert passing(allow="Bash(git *)") == ["git diff", "git grep K", *narrow]
    assert bash("git show", deny="Read(.env)").suggestions == ("Bash(git show)",)
    assert bash("git show", deny="Read(~/.ssh/**)").decision == "allow"


@each("""
    mkdir -p a/b && touch a/b/c
    rm -rf tests
    mv README.md src && cp src/app.py b.py
    sed -i.bak 's/one/1/' README.md
    cat > new.py <<'EOF'⏎x = 1⏎EOF
""")
def test_accepting_edits_covers_plain_file_commands(command, bash):
    assert bash(command, mode="acceptEdits").decision == "allow"
    assert bash(command).decision == "ask"


@each("""
    touch ../x
    rm /dev/null
    mkdir -p ../x/../project/y
    cp README.md sub/away
    cp -t .. README.md
    cp ../outside.txt x
    mv README.md .git
    echo x > .claude/settings.json
    echo x > *.md
    mv sub other && echo x > other/away
    cp -r sub/. .
    sed -i 'w ../x' README.md
    make
""")
def test_accepting_edits_covers_nothing_else(command, bash):
    assert bash(command, mode="acceptEdits").decision == "ask"


def test_removing_a_folder_obeys_a_rule_on_what_is_in_it(bash):
    assert bash("rm -r src", deny="Edit(app.py)", **BYPASS).decision == "deny"
    assert bash("rm -r tests", deny="Edit(app.py)", **BYPASS).decision == "allow"


@each("""
    rm -rf /
    rm -rf /usr
    rm -rf ~
    rm -rf ~/*
    rmdir ..
    cd sub && sudo /bin/rm -r ..
    rm -rf "$DIR"/*
    sh -c 'rm -rf .'
""")
def test_nothing_approves_a_critical_removal(command, bash):
    verdict = bash(command, allow=f"Bash Bash({command})", **BYPASS)
    assert (verdict.decision, verdict.suggestions) == ("ask", ())


def test_plan_mode_reads_freely_denies_edits_and_asks_about_the_rest(bash):
    commands = ["git status", "echo x > a", "touch a", "make"]
    verdicts = [bash(command, mode="plan", allow="Bash Edit") for command in commands]
    assert [verdict.decision for verdict in verdicts] == ["allow", "deny", "ask", "ask"]
    assert not any(verdict.suggestions for verdict in verdicts)


@pytest.mark.parametrize(
    ("command", "rules"),
    [
        ('git commit -m "$(cat <<\'EOF\'\nSay "it\'s" a:*\n\ndone\nEOF\n)"', ["Bash(git commit *)"]),
        ("for f in a b; do\n  ruff check $f\ndone", ["Bash(ruff check *)"]),
        ("pytest tests > out.txt", ["Edit(./out.txt)", "Bash(pytest *)"]),
        ("timeout 9 python -m pytest -q", ["Bash(python -m pytest *)"]),
        ("A=1 timeout 9 make test", ["Bash(A=1 timeout 9 make test *)"]),
        ("uv run python tool.py -v", ["Bash(uv run python tool.py *)"]),
        ("python -c 'print(1)'", ["Bash(python -c 'print(1)')"]),
        ("git -C sub push", ["Bash(git -C sub push)"]),
        ("rm -rf build", ["Bash(rm -rf build)"]),
        ("rm *.pyc", []),
        ("python - <<EOF\nprint(1)\nEOF", []),
        ("ls | sh", []),
        ("git diff --output=.git/config", []),
        ("make all > .git/config", []),
        ("a; b; c; d; e; f", []),
    ],
)
def test_suggestions_are_short_narrow_and_enough(command, rules, bash):
    assert list(bash(command).suggestions) == rules
    assert bash(command, allow=" ".join(rules)).decision == ("allow" if rules else "ask")


@each("""
    cat src/app.py
    cd src && head app.py
    pytest src/app.py::test_fee
    tool --input=src/app.py
    sh -c 'wc src/a*'
    cat src/app.py; if
""")
def test_named_paths_are_found_even_if_the_command_is_not_understood(command, bash, root):
    assert root / "src/app.py" in bash(command).named


def test_a_reason_shows_hidden_characters(bash):
    assert "\\u202e" in bash("make \u202eall").reason


def test_everyday_commands(bash, git):
    git("init")
    lines = Path(__file__).with_name("everyday_commands.txt").read_text().splitlines()
    rows = [line.split("\t") for line in lines if not line.startswith("#")]
    passed = {command for _, command in rows if bash(command).decision == "allow"}
    reads = {command for label, command in rows if label == "reads"}
    assert len(rows) >= 200
    assert passed <= reads
    assert len(passed) >= 0.95 * len(reads), reads - passed
