"""The user's settings for package managers, CAs and terminals carry over, without their logins."""

import struct

import pytest
import yaml
from box import CANARY, descendants_of, memory_of, only, results_of

TOKEN = "q7Zk2Lw9Xv4Tb8Rn"
NPMRC = (
    f"; {CANARY}\n"
    f"registry = https://ada:{CANARY}@npm.example.com/all/ ; {CANARY}\n"
    '@corp:registry="https://corp.example.com/npm/"\n'
    f"//corp.example.com/npm/:_authToken={CANARY}\n"
    f"_password={CANARY}\n"
    "ignore-scripts=true\n"
)
CARRIED_NPMRC = (
    "registry=https://npm.example.com/all/\n"
    "@corp:registry=https://corp.example.com/npm/\n"
    "ignore-scripts=true\n"
)


def carried(box, path, text, *flags, **options):
    box.write(box.home / path, text, 0o600)
    return box.inside(f"cat ~/{path}", *flags, **options)


def test_a_scope_keeps_its_registry_without_the_login(box):
    assert carried(box, ".npmrc", NPMRC) == CARRIED_NPMRC
    assert results_of(box.reported("true"))["l5.credential-file"] == "held"


@pytest.mark.parametrize(
    "saved", ["\ufeff" + NPMRC.partition("\n")[2], NPMRC.replace("\n", "\r\n"), NPMRC.rstrip()]
)
def test_a_file_as_an_editor_saves_it(user_box, saved):
    assert carried(user_box, ".npmrc", saved) == CARRIED_NPMRC


def test_the_login_never_enters_the_supervisor(root_box):
    root_box.write(root_box.home / ".npmrc", NPMRC)
    with root_box.running("echo ready; read x") as run:
        memory = [each for pid in (run.pid, *descendants_of(run.pid)) for each in memory_of(pid)]
    assert any(b"corp.example.com" in each for each in memory)
    assert not any(CANARY.encode() in each for each in memory)


def test_a_reader_that_misbehaves_refuses_the_launch(user_box):
    user_box.write(user_box.home / ".npmrc", NPMRC)
    no_such_file = struct.pack("=4Q", 24, 1, 7, 1)
    for sent, says in [(b"", "ended with status 0"), (no_such_file, "Bad message")]:
        env = {"HOSTILE_HELPER": "astbox-settings", "HOSTILE_ACTION": "send"}
        env["HOSTILE_BYTES"] = str(user_box.write(user_box.top / "bytes", sent))
        result = user_box.run(user_box.programs / "astbox-hostile", "run", "true", env=env)
        assert result.returncode == 125 and says in result.stderr


def test_toml(user_box):
    cargo = f"""
        registry.token = "{CANARY}"
        note = '''
        [source.decoy]
        registry = "{CANARY}"'''
        [source]
        crates-io = {{ replace-with = "corp" }} # {CANARY}
        [source."corp"]
        registry = 'sparse+https://ada:{CANARY}@crates.example.com/index/'
        [registries.own]
        index = "ssh://git@git.example.com/ind\\u0065x"
        token = "{CANARY}"
    """
    assert carried(user_box, ".cargo/config.toml", cargo) == (
        '[source]\n[source.crates-io]\nreplace-with = "corp"\n'
        '[source.corp]\nregistry = "sparse+https://crates.example.com/index/"\n'
        '[registries]\n[registries.own]\nindex = "ssh://git@git.example.com/index"\n'
    )
    uv = f"""
        extra-index-url = [
            "https://{CANARY}@a.example.com", # {CANARY}
        ]
        [[index]]
        url = "https://b.example.com/simple"
        default = true
        [[index]]
        name = "c"
        url = "https://c.example.com/simple?key={CANARY}"
    """
    assert carried(user_box, ".config/uv/uv.toml", uv) == (
        'extra-index-url = ["https://a.example.com"]\n'
        '[[index]]\nurl = "https://b.example.com/simple"\ndefault = true\n'
        '[[index]]\nname = "c"\nurl = "https://c.example.com/simple"\n'
    )


def test_yaml(user_box):
    text = f"""
        npmAuthToken: {CANARY}
        npmScopes:
          corp: {{npmRegistryServer: "https://${{HOST}}/${{NPM_TOKEN}}/", npmAuthIdent: {CANARY}}}
        unsafeHttpWhitelist: [a.example.com]
    """
    env = {"HOST": "corp.example.com", "NPM_TOKEN": CANARY}
    assert yaml.safe_load(carried(user_box, ".yarnrc.yml", text, env=env)) == {
        "npmScopes": {
            "corp": {"npmRegistryServer": "https://corp.example.com/astbox-placeholder-token/"}
        },
        "unsafeHttpWhitelist": ["a.example.com"],
    }


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        (
            ".config/pip/pip.conf",
            f"[global]\nproxy = {CANARY}\nextra-index-url =\n  https://u:{CANARY}@a.example\n"
            "  https://b.example\n",
            "[global]\nextra-index-url=https://a.example https://b.example\n",
        ),
        (
            ".config/go/env",
            f"GOAUTH={CANARY}\nGOPROXY=https://u:{CANARY}@a.example,direct\n",
            "GOPROXY=https://a.example,direct\n",
        ),
        (
            ".yarnrc",
            f'"@corp:registry" "https://a.example"\n_authToken {CANARY}\n',
            '"@corp:registry" "https://a.example"\n',
        ),
        (
            ".config/jj/config.toml",
            f'[user]\nname = "Ada Lövelace"\n[signing]\nkey = "{CANARY}"\n',
            '[user]\nname = "Ada Lövelace"\n',
        ),
        (
            ".inputrc",
            f'set editing-mode vi\n"\\C-p": "{CANARY}: x"\n"\\e[A": history-search-backward\n',
            'set editing-mode vi\n"\\e[A": history-search-backward\n',
        ),
    ],
    ids=["pip", "go", "yarn", "jj", "readline"],
)
def test_other_formats(user_box, path, text, expected):
    assert carried(user_box, path, text) == expected


def test_logins_leave_a_variable(user_box):
    cases = {
        f"https://u:{CANARY}/x,y?z#@@a.example/simple": "https://a.example/simple",
        f"https://u:{CANARY}/@a.example": "https://a.example",
        f"u:{CANARY}@a.example|direct": "a.example|direct",
        f"corp=https://{CANARY}@a.example:8443": "corp=https://a.example:8443",
        f"https://a.example/{TOKEN}/simple": "https://a.example/astbox-placeholder-token/simple",
        f"https://a.example/?t={CANARY},https://b.example": "https://a.example/,https://b.example",
        "https://a.example/@corp/": "https://a.example/@corp/",
        "http://[::1]:80/MyCompanyPackages/pypi-v2": "http://[::1]:80/MyCompanyPackages/pypi-v2",
    }
    env = {f"CARGO_REGISTRIES_{number}_INDEX": url for number, url in enumerate(cases)}
    assert user_box.inside(f"printenv {' '.join(env)}", env=env).split() == list(cases.values())


def test_the_users_word_on_a_variable_wins(user_box):
    env = {"GOPROXY": f"https://u:{CANARY}@a.example"}
    assert user_box.inside("echo $GOPROXY", "--env", "GOPROXY=off", env=env) == "off\n"
    assert CANARY in user_box.inside("echo $GOPROXY", "--target", only("L3:3"), env=env)


def test_dotfiles_behind_links(user_box):
    box = user_box
    box.write(box.home / "dotfiles/npmrc", NPMRC)
    box.write(box.home / "dotfiles/config/go/env", "GOPROXY=off\n")
    box.outside("ln -s dotfiles/npmrc ~/.npmrc; ln -s dotfiles/config ~/.config")
    script, expected = "cat ~/.npmrc ~/.config/go/env", CARRIED_NPMRC + "GOPROXY=off\n"
    assert box.inside(script) == expected
    box.mkdir(box.home / ".config/other")
    assert box.inside(script, "--read", "~/.config/other") == expected


def test_a_file_that_a_variable_names(user_box):
    env = {"NPM_CONFIG_USERCONFIG": str(user_box.write(user_box.top / "work/npmrc", NPMRC))}
    assert user_box.inside("cat ~/.npmrc", env=env) == CARRIED_NPMRC


def test_nothing_comes_from_a_file_that_a_run_could_have_written(user_box):
    user_box.write("npmrc", "registry=https://a.example/${PRIVATE}\n")
    user_box.outside("ln -s project/npmrc ~/.npmrc")
    result = user_box.astbox("run", "--", "sh", "-c", "cat ~/.npmrc", env={"PRIVATE": "x"})
    assert result.stdout == ""
    assert ".npmrc do not carry over: it leads to a file that a sandbox can write" in result.stderr


def test_a_hidden_file_stays_outside(user_box):
    assert carried(user_box, ".npmrc", NPMRC)
    user_box.inside("test ! -e ~/.npmrc", "--hide", "~/.npmrc")


def test_a_mask_in_a_grant_keeps_the_mirror(user_box):
    text = f"[global]\nindex-url = https://u:{CANARY}@a.example\n"
    seen = carried(user_box, ".config/pip/pip.conf", text, "--read", "~/.config/pip")
    assert seen == "[global]\nindex-url=https://a.example\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a = 1\nb = [\n= 2", "line 3 cannot be parsed"),
        ("a = " + "[" * 100_000, "line 1 cannot be parsed"),
        ("a = 1".encode("utf-16"), "it is not text in UTF-8"),
        ("#" * (2**20 + 1), "it is over 1 MiB"),
    ],
    ids=["broken", "deep", "utf-16", "large"],
)
def test_a_file_that_cannot_be_read_is_named(user_box, text, cause):
    path = user_box.write(user_box.home / ".config/uv/uv.toml", text)
    result = user_box.astbox("run", "--", "true")
    assert result.returncode == 0
    assert f"the settings in {path} do not carry over: {cause}" in result.stderr


def test_without_namespaces(user_box):
    user_box.refuse_namespaces()
    assert carried(user_box, ".npmrc", NPMRC, "--target", "L4:3/L5:3") == CARRIED_NPMRC


def test_the_terminals_own_description(box):
    box.write("own.src", "own-term|a terminal,\n\tcolors#77,\n")
    box.outside("tic -o ~/.terminfo own.src")
    assert box.inside("tput colors", env={"TERM": "own-term"}) == "77\n"


def test_an_editor_carries_over_if_it_can_work(user_box):
    env = {"EDITOR": "cat -n", "VISUAL": "code --wait", "GIT_EDITOR": "/nowhere/vim"}
    assert user_box.inside("echo $EDITOR/$VISUAL/$GIT_EDITOR", env=env) == "cat -n//\n"


def test_each_file_of_jjs_folder(user_box):
    text = '--when.repositories = ["~/project"]\n[user]\nemail = "w@example.com"\n'
    assert carried(user_box, ".config/jj/conf.d/work.toml", text) == (
        '[--when]\nrepositories = ["~/project"]\n[user]\nemail = "w@example.com"\n'
    )


def test_a_kept_home_follows_the_users_file(box):
    for text in ("fund=true\n", "fund=false\n"):
        assert carried(box, ".npmrc", text, "--home", "kept") == text
    (box.home / ".npmrc").unlink()
    box.inside("test ! -e ~/.npmrc", "--home", "kept")


def test_a_kept_home_keeps_what_a_command_changed(box):
    carried(box, ".npmrc", "fund=true\n", "--home", "kept")
    box.inside("echo own=1 >> ~/.npmrc", "--home", "kept")
    words = ["run", "--home", "kept", "--", "cat", box.home / ".npmrc"]
    assert "carry over" not in box.astbox(*words).stderr
    box.write(box.home / ".npmrc", "fund=false\n")
    result = box.astbox(*words)
    assert result.stdout == "fund=true\nown=1\n"
    assert "do not carry over: the kept home has its own" in result.stderr


def test_a_login_in_an_unusual_place(user_box):
    token, nowhere = "astbox-placeholder-token", "astbox-placeholder-mirror.invalid"
    urls = {
        "h.example/s?mail=a@b.example&key=hunter": nowhere,
        "h.example/s?key=a,hunter": "h.example/s",
        "h.example/s?key=hunter,direct": "h.example/s,direct",
        "h.example/t/hunter/main": f"h.example/t/{token}/main",
        "h.example/:_authToken=hunter": f"h.example/{token}",
        "h.example/aB3d_Ef9h-Kl2m_Np7q/s": f"h.example/{token}/s",
        "h.example/MyCompany-PythonFeed2/s": "h.example/MyCompany-PythonFeed2/s",
        "ada:hunter@h.example/@scope/": "h.example/@scope/",
        "ada:my hunter two@h.example/": nowhere,
    }
    env = {f"CARGO_REGISTRIES_R{i}_INDEX": f"https://{url}" for i, url in enumerate(urls)}
    env["UV_INDEX"] = "corp=https://ada:hunter@h.example/s"
    assert user_box.inside("printenv " + " ".join(env), env=env).split("\n") == [
        *(f"https://{url}" for url in urls.values()),
        "corp=https://h.example/s",
        "",
    ]


def test_a_certificate_that_is_cut_short_brings_no_key(user_box):
    whole = "-----BEGIN CERTIFICATE-----\nBBBB\n-----END CERTIFICATE-----\n"
    key = f"-----BEGIN PRIVATE KEY-----\n{CANARY}\n-----END PRIVATE KEY-----\n"
    path = user_box.write(
        user_box.home / "ca.pem", f"-----BEGIN CERTIFICATE-----\nAA\n{key}{whole}"
    )
    assert user_box.inside("cat $SSL_CERT_FILE", env={"SSL_CERT_FILE": str(path)}) == whole
