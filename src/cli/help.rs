//! `spar --help`, with the commands grouped by what the user is doing.

use clap::Command;

pub const GROUPS: [(&str, &[&str]); 7] = [
    ("Get started", &["demo", "init", "doctor"]),
    ("Start work", &["run", "build"]),
    ("Steer a run", &["say", "wait", "open", "land", "resume", "stop"]),
    ("See what happens", &["status", "watch", "tail", "show", "report", "replay"]),
    ("Judge a change or a critic", &["verify", "hook", "review", "calibrate"]),
    ("Run many tickets", &["batch", "daemon", "serve", "summary"]),
    ("Housekeeping and scripting", &["clean", "completions", "schema", "validate"]),
];

/// clap gives all subcommands one heading, so the list is part of the template.
pub fn grouped(command: Command) -> Command {
    let heading = *command.get_styles().get_header();
    let name = *command.get_styles().get_literal();
    let mut list = String::new();
    for (title, names) in GROUPS {
        list += &format!("{heading}{title}:{heading:#}\n");
        for own in names.iter().filter_map(|own| command.find_subcommand(own)) {
            list += &format!(
                "  {name}{:<11}{name:#}  {}\n",
                own.get_name(),
                own.get_about().unwrap_or_default()
            );
        }
        list += "\n";
    }
    let options = format!("{heading}Options:{heading:#}\n{{options}}{{after-help}}");
    command.help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}{options}"))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn each_command_is_in_one_group() {
        let mut listed: Vec<_> =
            super::GROUPS.iter().flat_map(|(_, names)| names.iter().copied()).collect();
        let command = crate::cli::Cli::command();
        let mut all: Vec<_> = command.get_subcommands().map(clap::Command::get_name).collect();
        listed.sort();
        all.sort();
        assert_eq!(listed, all);
    }
}
