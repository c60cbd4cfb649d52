//! Choosing how to install what a project and its checks need.

use super::{
    detect::{FURTHER, MAIN, inside},
    node,
    project::{Commands, Project, chain, mentions},
    python,
    tasks::TaskRunner::{Just, Make},
};
use crate::model::settings::Checks;

impl Project {
    /// The command that installs what the project and its `checks` need.
    pub fn setup(&self, checks: &Checks) -> Option<String> {
        let mut called =
            checks.in_order().into_iter().map(|(_, command)| command).collect::<Vec<_>>().join(" ");
        let runners = [(Make, "make"), (Just, "just")]
            .into_iter()
            .filter(|(_, name)| mentions(&called, name));
        let files: String = runners.map(|(runner, _)| format!(" {}", runner.file(self))).collect();
        called += &files;
        let parts = self.parts().into_iter().filter(|(folder, _)| {
            called.contains(&format!("cd {folder} ")) && !self.installs(folder)
        });
        let parts: Vec<_> = parts
            .map(|(folder, part)| part.own_setup(&called).map(|setup| inside(folder, &setup)))
            .collect();
        chain([self.own_setup(&called)].into_iter().chain(parts))
    }

    /// Whether the root's setup covers the project in `folder`, as a member of its workspace.
    fn installs(&self, folder: &str) -> bool {
        self.is_uv_member(folder)
            || (self.is_workspace() && self.has(&[&format!("{folder}/package.json")]))
    }

    /// For checks that run the text `called`.
    fn own_setup(&self, called: &str) -> Option<String> {
        let is_needed = |one: &Commands| one.tools.iter().any(|tool| mentions(called, tool));
        let further = chain(self.each(&FURTHER).filter(is_needed).map(|one| one.checks.setup));
        // Beside a gem or a library in PHP, a `package.json` is for its docs, unless a check calls on it.
        let needs_node = further.is_none()
            || self.is_web_application()
            || ["npm", "npx", "pnpm", "yarn", "bun", "node"]
                .iter()
                .any(|tool| mentions(called, tool));
        chain([self.node_setup().filter(|_| needs_node), self.python_setup(called), further])
    }

    /// The files that say what [`setup`](Self::setup) installs.
    pub fn install_inputs(&self) -> Vec<String> {
        let parts = self.checked_parts();
        let all = || [self].into_iter().chain(parts.iter().map(|(_, part)| part));
        let node = all().find_map(Self::node_setup).map(|_| &node::INPUTS[..]);
        let python = all().find_map(Self::python_manager).map(|_| &python::INPUTS[..]);
        node.into_iter().chain(python).flatten().map(|&glob| glob.into()).collect()
    }

    /// Whether that is known to be all that it does, with no script or compiler that could read the source.
    pub fn only_installs(&self) -> bool {
        !self.has_install_script()
            && !self.compiles_python()
            && self.each(&FURTHER).all(|one| one.checks.setup.is_none())
            && self.checked_parts().iter().all(|(_, part)| part.only_installs())
    }

    /// A command that fetches what the project's tools would otherwise fetch as they build or test.
    pub fn download(&self) -> Option<String> {
        let own = |project: &Self| {
            chain(project.each(&MAIN).chain(project.each(&FURTHER)).map(|one| one.download))
        };
        let hooks = "{ ! command -v pre-commit || pre-commit install-hooks; }";
        let parts = self
            .checked_parts()
            .into_iter()
            .map(|(folder, part)| own(&part).map(|command| inside(folder, &command)));
        chain(
            [own(self)]
                .into_iter()
                .chain(parts)
                .chain([self.has(&[".pre-commit-config.yaml"]).then(|| hooks.into())]),
        )
    }
}
