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
    Some(if project.has(&["gradlew"]) {
        gradle("./gradlew")
    } else if project.has(&["build.gradle", "build.gradle.kts"]) {
        gradle("gradle")
    } else if project.has(&["mvnw"]) {
        maven("./mvnw")
    } else if project.has(&["pom.xml"]) {
        maven("mvn")
    } else {
        return None;
    })
}
