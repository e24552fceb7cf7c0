"""What is known of common programs. A flag that is not listed here is never taken to be safe.

`-abc` is three flags and `-#` is any number. A last character says that the flag takes a value:
`=` text, `?` text that can only be attached, `<` a file that it reads, `>` a file that it writes.
A leading `!` marks a flag that is not safe, and is listed only so that its value can be skipped.
"""

import re
from typing import TypeVar

T = TypeVar("T")


def _each(table: dict[str, T]) -> dict[str, T]:
    return {name: value for names, value in table.items() for name in names.split()}


_SEARCH = """-#cFHhIilLnoqsvwxab -ABCem= -f< --regexp= --after-context= --before-context= --context=
    --max-count= --count --fixed-strings --ignore-case --files-with-matches --files-without-match --text
    --line-number --only-matching --quiet --invert-match --word-regexp --line-regexp --with-filename
    --no-filename --no-messages --null --line-buffered --color"""

# Program: what its operands are, and its safe flags.
PROGRAMS = _each(
    {
        "pwd whoami id uname nproc uptime arch groups sleep free": ("text", "-aghimnoprsuvGLP --all"),
        "basename dirname seq tr which type": ("text", "-acdstwCP"),
        "date": ("text", "-uR -I? --utc --iso-8601"),
        "ps": ("text", "-Aefw -p="),
        "set": ("text", "-eux -o="),
        "exit break continue hostname": ("text", ""),
        "ls": ("list", "-1AaBbCcdFfGgHhiklmnopQqRrSstUuvXx --all --almost-all --color --human-readable "
               "--recursive --reverse --sort= --time-style= --full-time --group-directories-first"),
        "tree": ("list", "-aCdDfFhipstu -ILP= --dirsfirst --du --gitignore --noreport --prune --charset="),
        "du": ("list", "-abchkmsx -d= --max-depth= --exclude= --apparent-size --summarize --human-readable"),
        "df realpath readlink": ("list", "-efhHikmPT --relative-to<"),
        "stat": ("list", "-Lftx -c= --format= --printf="),
        "cat tac nl rev": ("read", "-AEenstTuv -b? --number"),
        "head tail": ("read", "-#fFqv -cn= --lines= --bytes="),
        "wc": ("read", "-clLmw --lines --words --bytes --chars"),
        "file": ("read", "-biL --brief --mime --mime-type --mime-encoding"),
        "cut": ("read", "-s -bcdf= --delimiter= --fields= --complement"),
        "sort": ("read", "-bdfghMnrsuVz -kt= -o> --output> --key= --reverse --unique --numeric-sort"),
        "uniq": ("read", "-cdiu --count"),
        "comm cmp": ("read", "-123ls"),
        "paste": ("read", "-s -d="),
        "column": ("read", "-t -s="),
        "od": ("read", "-abcdx -AjNt="),
        "xxd": ("read", ""),
        "hexdump": ("read", "-aC -n="),
        "base64": ("read", "-d --decode"),
        "md5sum sha1sum sha256sum sha512sum cksum": ("read", ""),
        "shasum": ("read", "-a="),
        "less more bat zcat": ("read", ""),
        "diff": ("links", "-abBciNqrsuwy -Ux= --brief --recursive --unified --color --exclude="),
        "grep egrep fgrep": ("grep", _SEARCH + " -EGPRrzZ --recursive --dereference-recursive --include= "
                             "--exclude= --exclude-dir= --extended-regexp --perl-regexp --binary-files="),
        "rg": ("grep", _SEARCH + " -.0NPpSUu -dgMrtT= --glob= --iglob= --type= --type-not= --max-depth= "
               "--max-columns= --replace= --sort= --files --hidden --no-ignore --no-ignore-vcs --heading "
               "--no-heading --smart-case --case-sensitive --multiline --multiline-dotall --pcre2 --json "
               "--column --vimgrep --count-matches --stats --trim --no-line-number --follow --color="),
        "fd": ("fd", "-aFgHIilpsu -deEt= --extension= --type= --exclude= --max-depth= --hidden --no-ignore"),
        "sed": ("script", "-Enrsuz -i? -e= --expression= --quiet --regexp-extended !-f= !--in-place"),
        "awk gawk": ("script", "-Fv= !-f="),
        "jq": ("script", "-acCejMnrRsS --raw-output --compact-output --slurp --sort-keys --tab --indent="),
        "tee": ("tee", "-a --append"),
        "mkdir": ("write", "-pv --parents !-m="),
        "touch": ("write", "-acm !-drt="),
        "rm rmdir": ("remove", "-dfRrv --force --recursive"),
        "mv cp": ("copy", "-afnpRrv --force --recursive"),
    }
)  # fmt: skip

# The only operands, joined by spaces, with which these just read.
OPERANDS = _each(
    {
        "date": r"(\+.*)?",
        "hostname": "",
        "ps": "[auxwf]*",
        "set": "",
        "uniq xxd": r"\S*",  # a second operand is written
        "less more bat": "(?!)",  # pagers run helpers; they are listed so that what they read is seen
    }
)

# Whole commands that only report.
REPORTS = re.compile(
    r"(python3?|node|npm|pip3?|uv|git|ruby|java|gcc|clang|make|cmake|docker|bash|rg|jq|ruff|curl) --version"
    r"|(node|npm|ruby) -v|python3? -V|java -version|command -[vV]( \w[\w.+-]*)+"
    r"|pip3? (list|freeze|show( \w[\w.-]*)+)|npm (ls|list)( --depth=\d)?|docker (ps( -a)?|images)"
)

FIND_FLAGS = re.compile(r"[()!]|-(a|and|o|or|not|print0?|prune|empty|ls|quit|depth|xdev|readable|executable)")
FIND_TESTS = re.compile(
    r"-(i?(name|path|regex|wholename)|type|(min|max)depth|[acm](time|min)|size|perm|user|newer(mt)?|printf)"
)

_SED_SET = r"\[\^?+\]?+(?:\[:\w+:\]|[^]\[\nD])*+\]"
_SED_REGEX = rf"(?:\\.|{_SED_SET}|[^\\\[\nD])*+"
_SED_ADDRESS = rf"(?:\d+(?:~\d+)?|\+\d+|\$|/{_SED_REGEX.replace('D', '/')}/I?)"
_SED_REPLACE = "|".join(
    rf"sD{_SED_REGEX}D(?:\\.|[^\\\nD])*+D[gpI\d]*+".replace("D", d) for d in ("/", r"\|", *"#,:@")
)
# Scripts that neither write, run, nor read anything but their input.
SCRIPTS = _each(
    {
        "sed": re.compile(
            rf"(?:[\s;}}]*+(?:{_SED_ADDRESS}(?:,{_SED_ADDRESS})?)? *+!? *+"
            rf"(?:\{{|(?:[pdqnN=]|{_SED_REPLACE})(?= *(?:[;}}\n]|\Z))))*+[\s;}}]*",
            re.ASCII,
        ),
        "awk gawk": re.compile(
            r"(?!.*(system|getline|ENVIRON|ARG[CV]|SYMTAB|@|\\\n))(?!(?>.*?print).*[>|]).*", re.DOTALL
        ),
        "jq": re.compile(r"(?!.*(?<!\.)\b(env|ENV|import|include|modulemeta)\b).*", re.DOTALL),
    }
)

_DIFF = """-abpRsuwz -BCMU? -GS= --patch --no-patch --stat --shortstat --numstat --summary --name-only --raw
    --name-status --compact-summary --dirstat --diff-filter= --unified --color --no-color --color-words
    --word-diff --color-moved --check --quiet --exit-code --cached --staged --merge-base --relative
    --ignore-all-space --ignore-space-change --ignore-blank-lines --no-ext-diff --no-renames --find-renames
    --function-context --minimal --patience --histogram --no-prefix --output>"""
_LOG = """-#EFgi -n= --max-count= --skip= --oneline --graph --all --branches --tags --remotes --decorate --not
    --no-decorate --pretty --format --date= --since= --until= --after= --before= --author= --grep=
    --committer= --reverse --merges --no-merges --first-parent --follow --abbrev-commit --abbrev
    --left-right --cherry-pick --topo-order --date-order --count --parents --no-walk --ancestry-path"""
_REFS = (
    "--list --sort= --format= --contains --no-contains --merged --no-merged --points-at --color --no-color"
)
GIT_OPTIONS = (
    "-P -C= --no-pager --no-optional-locks !-c= !--git-dir= !--work-tree= !--namespace= !--config-env="
)
GIT = _each(
    {
        "status": "-bsz -u? --short --branch --porcelain --long --untracked-files --ignored",
        "diff": _DIFF,
        "log show rev-list reflog stash diff-tree whatchanged": f"{_DIFF} {_LOG} -r --no-commit-id",
        "shortlog": f"{_LOG.replace('-n=', '')} -ens --summary --numbered --email",
        "blame": "-efnlsw -L= --porcelain --line-porcelain --date=",
        "grep": _SEARCH.replace("-f<", "") + " -EPpW --cached --name-only --heading --break",
        "cat-file": "-epst",
        "branch": f"{_REFS} -alrv --all --remotes --verbose --show-current",
        "tag": f"{_REFS} -l -n?",
        "for-each-ref show-ref": f"{_REFS} --count= --heads --tags --verify",
        "remote worktree": "-v --verbose --porcelain",
        "config": "-l --list --get --get-all --get-regexp --local --global --show-origin",
        "rev-parse": "-q --abbrev-ref --short --verify --quiet --show-toplevel --show-prefix --git-dir "
        "--git-common-dir --is-inside-work-tree --symbolic-full-name",
        "ls-files ls-tree": "-cdilmorstuz --cached --deleted --modified --others --ignored --stage "
        "--exclude-standard --error-unmatch --name-only --full-name --eol",
        "describe": "--tags --all --always --long --dirty --abbrev --exact-match --match=",
        "merge-base check-ignore count-objects cherry": "-aHqv --is-ancestor --fork-point",
    }
)
# As OPERANDS. For `branch` and `tag`, a flag that selects refs lifts this.
GIT_OPERANDS = _each(
    {
        "branch tag": "",
        "remote": r"(get-url \S+)?",
        "worktree": "list",
        "stash": r"list|show( \S+)?",
        "reflog": r"(show( \S+)?|HEAD)?",
        "config": r"(\S+\.\S+)?",
    }
)

# Programs that run their operands: their flags, and how many operands come before the command.
WRAPPERS = _each(
    {
        "time command builtin noglob nohup": ("-p", 0),
        "timeout": ("-ks= --signal= --kill-after= --foreground --preserve-status", 1),
        "nice": ("-# -n=", 0),
        "stdbuf": ("-eio=", 0),
        "xargs": ("!-0rt !-adEILnPs=", 0),
        "env": ("-i -u= --unset= !-CS= !--chdir= !--split-string=", 0),
        "sudo doas": ("-EHins -gu= --user= !-D=", 0),
        "exec setsid busybox npx bunx uvx caffeinate unbuffer": ("-cfwy -a= --yes", 0),
        "watch ionice": ("-dt -cn=", 0),
        "flock chroot taskset": ("-nsx -w=", 1),
        "uv poetry pipenv pdm hatch bundle pnpm": ("", 1),
    }
)
HARMLESS_WRAPPERS = ("time", "command", "builtin", "noglob", "nohup", "timeout", "nice", "stdbuf", "xargs")
EXACT_WRAPPERS = ("watch", "setsid", "ionice", "flock")
RUNNERS = ("uv", "poetry", "pipenv", "pdm", "hatch", "bundle", "pnpm")  # wrappers only before `run` or `exec`
SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "fish", "su")

# Settings that change how a program reports, never what it runs.
SAFE_SETTING = re.compile(
    r"(LANG|LC_[A-Z]+|TZ|TERM|COLUMNS|NO_COLOR|FORCE_COLOR|CI|NODE_ENV|RUST_(LOG|BACKTRACE)"
    r"|PYTHON(UNBUFFERED|DONTWRITEBYTECODE))=[\w.-]*|(GIT_)?PAGER=cat"
)
# Names that mean nothing to the shell itself.
SCRATCH_VARIABLE = re.compile(r"[a-z][a-z\d_]*|[A-Z]|(FILE|DIR|SRC|OUT|ROOT|BASE|NAME)S?")
# The rest of the environment may hold secrets.
PUBLIC_VARIABLES = ("PATH", "USER", "SHELL", "LANG", "TERM", "TMPDIR", "OSTYPE", "PYTHONPATH", "VIRTUAL_ENV")

# A suggested rule never ends in `*` straight after one of these two kinds of word,
INTERPRETERS = re.compile(
    r"python[\d.]*|node|deno|bun|ruby|perl|php|lua|java|source|\.|stdin|" + "|".join(SHELLS)
)
GROUPS = (
    "-m", "run", "exec", "x", "dlx", "tool", "compose", "mod", "pr", "issue", "submodule", "git", "gh", "npm",
    "yarn", "cargo", "go", "docker", "kubectl", "pip", "pip3", "make", "just", "apt", "brew", "aws",
)  # fmt: skip
# nor anywhere after one of these.
NO_WILDCARD = re.compile(
    r"sudo|doas|su|eval|trap|ssh|scp|rsync|curl|wget|dd|ch(own|mod)|ln|p?kill|export|printenv|tar|truncate"
    r"|rm|push|reset|restore|clean|api"
)
