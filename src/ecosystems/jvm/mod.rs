//! Gradle and Maven.

pub mod gradle;
pub mod maven;

use super::project::{Commands, Project};

pub fn commands(project: &Project) -> Option<Commands> {
    let gradle = |tool| {
        Commands::new(Some(format!("{tool} test")), None)
            .with_download(format!("{tool} --quiet testClasses"))
    };
    let maven = |tool| {
        Commands::new(Some(format!("{tool} -B test")), None)
            .with_download(format!("{tool} -B --quiet --fail-never dependency:resolve"))
    };
    Some(match () {
        () if project.has(&["gradlew"]) => gradle("./gradlew"),
        () if project.has(&["build.gradle", "build.gradle.kts"]) => gradle("gradle"),
        () if project.has(&["mvnw"]) => maven("./mvnw"),
        () if project.has(&["pom.xml"]) => maven("mvn"),
        () => return None,
    })
}
