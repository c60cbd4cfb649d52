//! Letting Claude Code edit the files that spar permits.
//!
//! It refuses its own list of sensitive files, such as `.npmrc`, whatever its flags allow. Only a hook
//! can say yes. That comes as a plugin, because a second `--settings` would replace the user's.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

const EVENT: &str = "PermissionRequest";
/// Each does nothing but read or write the paths that it is given.
const FILE_TOOLS: [&str; 9] =
    ["cat", "chmod", "cp", "echo", "mkdir", "mv", "printf", "rm", "touch"];

/// Writes a plugin into `folder` that runs the shell `command` before a refusal, and returns its path.
pub(super) fn plugin(folder: &Path, command: &str) -> io::Result<PathBuf> {
    let plugin = folder.join("plugin");
    let hooks = json!({"hooks": {EVENT: [{"hooks": [{"type": "command", "command": command}]}]}});
    for (folder, name, json) in [
        (".claude-plugin", "plugin.json", json!({"name": "spar-permission"})),
        ("hooks", "hooks.json", hooks),
    ] {
        fs::create_dir_all(plugin.join(folder))?;
        fs::write(plugin.join(folder).join(name), json.to_string())?;
    }
    Ok(plugin)
}

/// Answers the request on stdin. It is allowed if `permits` accepts each path in it, which is absolute.
pub fn serve_permission(permits: impl Fn(&Path) -> bool) -> io::Result<()> {
    let request: Value = serde_json::from_reader(io::stdin().lock())?;
    if paths_in(&request).is_some_and(|paths| paths.iter().all(|path| permits(path))) {
        let answer = json!({"hookSpecificOutput": {"hookEventName": EVENT, "decision": {"behavior": "allow"}}});
        serde_json::to_writer(io::stdout().lock(), &answer)?;
    }
    Ok(())
}

/// `None` if the request may do more than change files.
fn paths_in(request: &Value) -> Option<Vec<PathBuf>> {
    // A request that comes from one of the user's own `ask` rules has none.
    request.get("permission_suggestions")?;
    let folder = Path::new(request["cwd"].as_str()?);
    let input = &request["tool_input"];
    match request["tool_name"].as_str()? {
        "Edit" | "Write" => Some(vec![folder.join(input["file_path"].as_str()?)]),
        "Bash" => {
            let command = input["command"].as_str()?.replace("&&", ";");
            let is_plain = |c: char| c.is_alphanumeric() || " ;>'\"./_-+=:,@#".contains(c);
            let is_file_tool = |part: &str| {
                part.split_whitespace().next().is_none_or(|name| FILE_TOOLS.contains(&name))
            };
            // Any word may be a path, as may the value of a flag.
            let unquoted = command.replace(['\'', '"'], "");
            let words = unquoted.split([' ', ';', '>', '=']).filter(|word| !word.is_empty());
            let has_path_in_flag =
                words.clone().any(|word| word.starts_with('-') && word.contains(['/', '.']));
            (command.chars().all(is_plain)
                && command.split(';').all(is_file_tool)
                && !has_path_in_flag)
                .then(|| words.map(|word| folder.join(word)).collect())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_change_to_files_is_put_to_the_lead() {
        let last = |tool, input: Value| {
            let request = json!({"cwd": "/w", "tool_name": tool, "tool_input": input, "permission_suggestions": []});
            paths_in(&request).and_then(|mut paths| paths.pop())
        };
        let shell = |command| last("Bash", json!({"command": command}));
        assert_eq!(last("Write", json!({"file_path": ".npmrc"})), Some("/w/.npmrc".into()));
        assert_eq!(shell("mkdir -p .husky && echo 'a=b' >>.hu'sky'/x"), Some("/w/.husky/x".into()));
        for command in [
            "echo x >.npmrc && git push",
            "echo $(id) >.npmrc",
            "rm ~/.npmrc",
            "cp -t.git a",
            "rm .h*",
        ] {
            assert_eq!(shell(command), None, "{command}");
        }
        assert_eq!(
            paths_in(&json!({"cwd": "/w", "tool_name": "Write", "tool_input": {"file_path": "a"}})),
            None
        );
    }
}
