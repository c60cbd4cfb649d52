use serde_json::json;

use crate::project::*;

const PYTHON: &str = r#"def plain():
    raise NotImplementedError  # STUB
def guarded(a):
    if a:
        for b in a:
            raise NotImplementedError(b)
    elif a is None: raise NotImplementedError
    else:
        raise NotImplementedError
    try:
        pass
    except KeyError:
        raise NotImplementedError
    match a:
        case 1:
            raise NotImplementedError
class Plain:
    @abc.abstractmethod
    @wrapped(
        1,
    )
    def a(
        self,
    ):
        """É
at the margin: raise NotImplementedError
        """
        raise NotImplementedError
    @overload
    def b(self): raise NotImplementedError
    def c(self):
        # raise NotImplementedError
        if self:
            print('raise NotImplementedError')
        raise NotImplementedError("later")  # STUB
class Shape(
    Base,
    abc.ABC,
):
    def a(self):
        raise NotImplementedError
class Sized(Protocol[T]):
    def a(self):
        raise NotImplementedError
"#;

const RUST: &str = r##"fn a<'a>(b: &'a str) {
    let quote = '"';
    todo!("é"); // STUB
    // todo!()
    /* /* nested */ todo!() */
    let text = ("todo!()", r#"" todo!()"#);
    match b {
        "a" => todo!(), // STUB
        "b" => std::unimplemented!("b"),
        _ => {
            unimplemented!()
        }
    }
}
impl A {
    #[cfg(test)]
    fn fake() { todo!() }
    fn real() { unimplemented!() } // STUB
}
#[cfg(test)]
mod tests {
    fn a() { todo!() }
}
"##;

const TYPESCRIPT: &str = r#"const tick = /`/;
function a() { throw new Error("Not Implemented"); } // STUB
const b = () => {
  throw new Error( // STUB
    'TODO: b');
};
// throw new Error("TODO")
const text = `
  throw new Error("TODO")`;
function c() { throw new Error("Todo not found"); }
"#;

const GO: &str = r#"func a() { panic("not implemented") } // STUB
func b() { panic("TODO") } // STUB
func c() { panic("unreachable") }
/* panic("TODO") */
var text = `\` + `panic("TODO")`
"#;

#[test]
fn only_the_lines_marked_stub_are_noted() {
    let project = Project::new();
    for (path, text) in [("a.py", PYTHON), ("a.rs", RUST), ("a.ts", TYPESCRIPT), ("a.go", GO)] {
        let marked = (1..).zip(text.lines()).filter(|(_, line)| line.ends_with("STUB"));
        let expected: Vec<_> = marked.map(|(number, _)| format!("{path}:{number}")).collect();
        // A comment between the bracket and the message would hide the stub.
        let text = text.replace("( // STUB", "(");
        let outcome = project.verify(&format!("cat >{path} <<'END'\n{text}END"));
        assert_eq!(outcome["evidence"]["stubs"], json!(expected));
        assert_eq!(outcome["result"], "success");
        assert!(outcome["warnings"].to_string().contains(&expected.join(", ")), "{outcome}");
    }
}

#[test]
fn only_what_the_change_brings_to_the_source_is_noted() {
    let base = r"printf 'fn a() {\n    todo!()\n}\n' >a.rs
        echo 'gen.rs linguist-generated' >.gitattributes";
    Project::with(base, "").check(
        "stubs",
        &[
            ("echo 'fn b() { todo!() }' >>a.rs", "success stubs=[a.rs:4]"),
            ("sed -i '1i fn a() { todo!() }' a.rs", "success stubs=[a.rs:1]"),
            ("sed -i 's/todo!()/1/; $a fn b() { todo!() }' a.rs", "success stubs=[a.rs:4]"),
            ("sed -i 's/^/    /' a.rs", "success"),
            ("sed -i 's/fn a/fn b/' a.rs", "success"),
            ("echo 'fn a() { todo!() }' >b.rs; echo 'mod b;' >a.rs", "success"),
            ("git mv a.rs b.rs", "success"),
            ("mkdir tests; echo 'fn b() { todo!() }' >tests/b.rs", "success"),
            ("echo 'fn b() { todo!() }' >gen.rs", "success"),
            (r"printf '// @generated\nfn b() { todo!() }\n' >b.rs", "success"),
            ("echo 'todo!()' >notes.md", "success"),
        ],
    );
}
