//! Bundler, with RSpec, Rake or Rails.

pub mod rspec;

use super::project::{Commands, Project};
use crate::macros::regex;

pub fn commands(project: &Project) -> Option<Commands> {
    let lists = || project.names().filter(|name| *name == "Gemfile" || name.ends_with(".gemspec"));
    let has_gem = |gem: &str| {
        lists().any(|list| {
            ['"', '\''].iter().any(|quote| project.says(list, &format!("{quote}{gem}")))
        })
    };
    let has_task = regex!(r#"TestTask|task\s*\(?\s*(:test\b|test:|["']test["'])"#)
        .is_match(project.text("Rakefile"));
    let test = if project.has(&[".rspec"]) || (project.has(&["spec"]) && has_gem("rspec")) {
        Some("bundle exec rspec")
    } else if project.has(&["bin/rails"]) && project.has(&["test"]) {
        Some("bundle exec rails test")
    } else if has_task {
        Some("bundle exec rake test")
    } else {
        (project.has(&["test", "spec"]) && project.has(&["Rakefile"])).then_some("bundle exec rake")
    };
    let optional =
        regex!(r"(?s)optional: true do\n(.*?)\nend").captures_iter(project.text("Gemfile"));
    let is_installed = optional.into_iter().all(|group| !group[1].contains("rubocop"));
    let lint = if has_gem("rubocop") && project.has(&[".rubocop.yml"]) && is_installed {
        Some("bundle exec rubocop")
    } else {
        (has_gem("standard\"") || has_gem("standard'")).then_some("bundle exec standardrb")
    };
    project.has(&["Gemfile"]).then(|| {
        Commands::new(test, lint)
            .with_setup("bundle install", &["bundle", "rake", "rspec", "rails"])
    })
}
