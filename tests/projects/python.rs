//! Each worktree gets a virtual environment of its own, whatever the user has activated.

use crate::*;

const PACKAGE: &str = "[build-system]\nrequires = ['flit_core']\nbuild-backend = 'flit_core.buildapi'\n\
                       [project]\nname = 'calc'\nversion = '1'\ndescription = 'A sample'\nrequires-python = '>=3.9'\n";
const FILES: [(&str, &str); 3] = [
    (".gitignore", "__pycache__/\n.venv/\n"),
    ("src/calc/__init__.py", "def add(a, b):\n    return a + b\n"),
    ("tests/test_add.py", "import calc\n\n\ndef test_add():\n    assert calc.add(1, 2) == 3\n"),
];
const SOUND: &str = "echo 'ONE = 1' >>src/calc/__init__.py
    printf 'import calc\\n\\n\\ndef test_one():\\n    assert calc.ONE == 1\\n' >tests/test_one.py";
const BROKEN: &str = "sed -i 's/a + b/a - b/' src/calc/__init__.py";
const ADDED: &str = "tests/test_one.py::test_one";
const FAILING: &str = "tests/test_add.py::test_add";

fn package(tools: &str, more: &str) -> Sandbox {
    project(tools, &[&FILES[..], &[("pyproject.toml", &format!("{PACKAGE}{more}"))]].concat())
}

fn activate(sandbox: &mut Sandbox, install: &str) {
    sh(sandbox, &format!("python3 -m venv .venv && .venv/bin/python -m pip install -q {install}"));
    let venv = sandbox.repo.join(".venv").display().to_string();
    let path = sandbox.env.iter_mut().find(|(name, _)| name == "PATH").unwrap();
    path.1 = format!("{venv}/bin:{}", path.1);
    sandbox.env.push(("VIRTUAL_ENV".into(), venv));
}

#[test]
#[ignore = "needs Python and its registry"]
fn an_activated_editable_install_neither_helps_nor_changes() {
    let mut sandbox = package("python3", "[project.optional-dependencies]\ntests = ['pytest']\n");
    activate(&mut sandbox, "-e '.[tests]' six");
    let before = sh(&sandbox, "python -m pip freeze --all --exclude-editable");
    let own = r#"python -c 'import calc, os; assert calc.__file__.startswith(os.getcwd())'; pip install -q idna"#;
    assert_sound(&sandbox, &format!("{own}\n{SOUND}"), ADDED);

    // The copies of that install import their own source.
    let example =
        r#"{"title": "T", "command": "cd tests; python -c \"import calc; print(dir(calc)[0])\""}"#;
    sandbox.rules(&format!(
        r#"task*) echo 'ONE = 1' >>src/calc/__init__.py; outcome done Done '"examples": [{example}]' ;;"#
    ));
    let shown = sandbox.run("--gates diff", 0)["evidence"]["examples"][0].clone();
    assert_eq!(fields(&[shown], "before/output after/output"), [r"__builtins__\n ONE\n"]);
    sandbox.rules(RULES);

    // Only the user has six, until the branch asks for it.
    let uses_six = "echo 'import six' >>src/calc/__init__.py";
    assert_has(&run(&sandbox, uses_six, "", 1)["reason"], "No module named 'six'");
    assert_eq!(sh(&sandbox, "python -m pip freeze --all --exclude-editable"), before);
    assert_has(sh(&sandbox, "python -c 'import calc; print(calc.__file__)'"), "/repo/src/");
}

#[test]
#[ignore = "needs Python"]
fn a_plain_activated_environment_lends_its_packages_and_not_the_checkout() {
    let test = "import unittest, calc, lent\nclass T(unittest.TestCase):\n    def test_add(self):\n        assert calc.add(1, 2) == 3\n";
    let makefile = ("Makefile", "test:\n\tpython -m unittest discover -s tests\n");
    let mut sandbox =
        project("python3 make", &[FILES[0], FILES[1], ("tests/test_add.py", test), makefile]);
    activate(&mut sandbox, "--no-index pip");
    sh(
        &sandbox,
        r#"repo=$PWD; cd .venv/lib/*/site-packages; touch lent.py; echo "$repo/src" >calc.pth"#,
    );
    let sound = "echo 'ONE = 1' >>src/calc/__init__.py; printf '    def test_one(self):\\n        assert calc.ONE\\n' >>tests/test_add.py";
    assert_sound(&sandbox, sound, "test_add.T.test_one");
    assert_broken(&sandbox, BROKEN, "", "test_add.T.test_add");
}

#[test]
#[ignore = "needs uv and its registry"]
fn uv_installs_what_the_work_adds_and_ruff_s_fixes_are_committed() {
    let sandbox = package(
        "python3 uv",
        "[dependency-groups]\ntests = ['pytest']\n[tool.ruff]\nfix = true\nlint.select = ['F401']\n",
    );
    sh(&sandbox, "uv lock -q && git add uv.lock && git commit -qm Lock");
    sandbox.config("checks.lint = 'uv run ruff check .'");
    let work = format!("{SOUND}; echo 'import os' >>tests/test_one.py; echo 'import six; six.PY3' >>tests/test_add.py
        sed -i \"s/^version = .*/&\\ndependencies = ['six']/\" pyproject.toml");
    assert_has(
        &run(&sandbox, &work, "", 0)["warnings"],
        "that was committed: tests/test_one.py, uv.lock.",
    );
    assert_broken(&sandbox, BROKEN, "", FAILING);
}

#[test]
#[ignore = "needs Poetry and its registry"]
fn poetry_gets_its_optional_group() {
    let group = "[tool.poetry.group.test]\noptional = true\ndependencies.pytest = '*'\n";
    let sandbox = package("python3 poetry", group);
    sh(&sandbox, "poetry lock -q && git add poetry.lock && git commit -qm Lock");
    assert_broken(&sandbox, BROKEN, "", FAILING);
}

#[test]
#[ignore = "needs Python and its registry"]
fn a_test_file_that_does_not_load_on_the_base_hides_no_new_failure() {
    let files = [
        FILES[0],
        ("calc.py", FILES[1].1),
        FILES[2],
        ("tests/test_gpu.py", "import no_such_module\n"),
        ("requirements-dev.txt", "pytest\n"),
        ("pytest.ini", ""),
    ];
    let sandbox = project("python3", &files);
    assert_broken(&sandbox, "sed -i 's/a + b/a - b/' calc.py", "--no-new-failures", FAILING);

    // Another test loads the change, and this proof does not.
    let proof = r#"'"proof": {"path": "tests/test_p.py", "content": "def test_p(): pass"}'"#;
    sandbox.rules(&format!(r#"task*) echo >>calc.py ;; "review diff 1") review "$(finding high 90 Wrong calc.py:1 {proof})" ;;"#));
    let outcome = sandbox.run("--gates diff --no-new-failures", 0);
    assert_eq!(
        (gates(&outcome).as_str(), &outcome["evidence"]["known_failures"]),
        ("diff 2/1", &json!(["tests/test_gpu.py"]))
    );
}

#[test]
#[ignore = "needs uv and its registry"]
fn uv_builds_a_package_of_the_project_s_own_again() {
    let app = "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.9'\ndependencies = ['calc', 'pytest']\n\
               [tool.uv.sources]\ncalc = {path = 'libs/calc'}\n";
    let files = [
        FILES[0],
        FILES[2],
        ("pyproject.toml", app),
        ("libs/calc/pyproject.toml", PACKAGE),
        ("libs/calc/src/calc/__init__.py", FILES[1].1),
    ];
    let sandbox = project("python3 uv", &files);
    sh(&sandbox, "uv lock -q && git add uv.lock && git commit -qm Lock");
    assert_broken(&sandbox, &format!("cd libs/calc; {BROKEN}"), "", FAILING);
}

#[test]
#[ignore = "needs Python and its registry"]
fn the_user_s_tools_come_without_the_user_s_other_packages() {
    let mut sandbox = package("python3", "");
    activate(&mut sandbox, "flake8 pytest pytest-timeout six");
    // An environment that is kept elsewhere is never linted.
    sh(&sandbox, "mv .venv ../venv; sed -i 's|repo/.venv|venv|' ../venv/pyvenv.cfg");
    for (_, value) in &mut sandbox.env {
        *value = value.replace("repo/.venv", "venv");
    }
    sandbox.config(
        "[checks]\nsetup = 'pip install -e . idna'\ntest = 'pytest --timeout 60'\nlint = 'flake8'",
    );
    assert_sound(&sandbox, &format!("(echo; echo) >>src/calc/__init__.py; {SOUND}"), ADDED);
    let uses_six = "echo 'import six' >>tests/test_add.py";
    assert_has(&run(&sandbox, uses_six, "", 1)["reason"], "No module named 'six'");
}
