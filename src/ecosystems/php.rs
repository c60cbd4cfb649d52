//! Composer, with PHPUnit or Pest.

use serde_json::Value;

use super::project::{Commands, Project};
use crate::macros::regex;

pub fn commands(project: &Project) -> Option<Commands> {
    let manifest: Value = serde_json::from_str(project.files.get("composer.json")?).ok()?;
    let has_package = |name: &str| {
        ["require", "require-dev"].iter().any(|list| manifest[list].get(name).is_some())
    };
    let script = |name: &str| {
        manifest["scripts"]
            .get(name)
            .map(|text| (format!("composer run-script {name}"), text.to_string()))
    };
    let test = script("test").map(|(command, _)| command).or(if has_package("pestphp/pest") {
        Some("vendor/bin/pest".into())
    } else {
        (has_package("phpunit/phpunit") || project.has(&["phpunit.xml", "phpunit.xml.dist"]))
            .then(|| "vendor/bin/phpunit".into())
    });
    let only_reads = |(_, text): &(String, String)| {
        !regex!("phpcbf|fixer|pint|rector|fix|@").is_match(text)
            || regex!("--dry-run|--test").is_match(text)
    };
    let lint = script("lint").filter(only_reads).map(|(command, _)| command).or(
        if has_package("phpstan/phpstan")
            && project.has(&["phpstan.neon", "phpstan.neon.dist", "phpstan.dist.neon"])
        {
            Some("vendor/bin/phpstan analyse".into())
        } else {
            (has_package("squizlabs/php_codesniffer")
                && project.has(&["phpcs.xml", "phpcs.xml.dist"]))
            .then(|| "vendor/bin/phpcs".into())
        },
    );
    Some(
        Commands::new(test, lint.as_deref())
            .with_setup("composer install --no-interaction", &["composer", "vendor", "artisan"]),
    )
}
