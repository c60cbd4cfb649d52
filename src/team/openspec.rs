//! Which of a project's active OpenSpec changes binds a run.

use crate::inputs::text::mentions;

/// `Some(None)` if none does, and `None` if the user must be asked. `references` are the texts that
/// may name one, most telling first, and `choice` is what the user has said.
pub fn binding<'a>(
    names: &[&'a String],
    references: [&str; 2],
    choice: Option<&String>,
) -> Option<Option<&'a String>> {
    let named_in = |text: &str| {
        let text = text.replace('/', " ");
        let named: Vec<_> = names.iter().copied().filter(|name| mentions(&text, name)).collect();
        (named.len() == 1).then(|| named[0])
    };
    let only = (names.len() == 1).then(|| names[0]);
    match choice {
        Some(choice) if choice == "none" => Some(None),
        _ if names.is_empty() => Some(None),
        _ => match choice
            .and_then(|choice| named_in(choice))
            .or(references.into_iter().find_map(named_in))
            .or(only)
        {
            None => choice.map(|_| None),
            found => Some(found),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_one_referenced_or_the_only_one_or_the_user_s_choice() {
        let a = "add-auth".to_owned();
        let b = "add-auth-ui".to_owned();
        assert_eq!(binding(&[&a], ["", ""], None), Some(Some(&a)));
        assert_eq!(binding(&[&a], ["", ""], Some(&"none".into())), Some(None));
        assert_eq!(
            binding(&[&a, &b], ["openspec/changes/add-auth-ui/tasks.md", "after add-auth"], None),
            Some(Some(&b))
        );
        assert_eq!(binding(&[&a, &b], ["", "add-auth or add-auth-ui"], None), None);
        assert_eq!(binding(&[&a, &b], ["", ""], Some(&"Use add-auth.".into())), Some(Some(&a)));
        assert_eq!(binding(&[&a, &b], ["", ""], Some(&"Neither".into())), Some(None));
    }
}
