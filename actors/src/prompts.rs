//! Prompts: one template for each role, built from shared parts.

use std::collections::BTreeMap;

use minijinja::{AutoEscape, Environment, context, syntax::SyntaxConfig, value::Serde};
use spar_mailbox_schemas::{Kind, Message, Mode, ReviewRequest, ReviseRequest};

use crate::{
    agents::{Controls, dialect::outline},
    briefing::Briefing,
};

/// A project's own templates, by the name of the one that each replaces.
pub type Overrides = BTreeMap<String, String>;

macro_rules! templates {
    ($($name:literal,)+) => { &[$(($name, include_str!(concat!("../prompts/", $name))),)+] };
}

/// The names and texts of the templates that ship with spar.
pub const BUILT_IN: &[(&str, &str)] = templates![
    "implementer.md",
    "critic.md",
    "worker.md",
    "reviewer.md",
    "coordinator.md",
    "setup.md",
    "parts/blind-tests.md",
    "parts/confidence.md",
    "parts/context.md",
    "parts/examples.md",
    "parts/files.md",
    "parts/findings.md",
    "parts/history.md",
    "parts/proof.md",
    "parts/reply.md",
    "parts/requirements.md",
    "parts/run.md",
    "parts/verdict.md",
    "parts/scope.md",
    "parts/self-review.md",
    "parts/status.md",
    "parts/stop.md",
    "parts/task.md",
];

/// The built-in templates, with a project's in their place.
pub struct Prompts<'a>(Environment<'a>);

impl<'a> Prompts<'a> {
    /// Fails if an override is not a valid template.
    pub fn new(overrides: &'a Overrides) -> Result<Self, minijinja::Error> {
        let mut templates = Environment::new();
        let mut syntax = SyntaxConfig::builder();
        templates.set_syntax(
            syntax.trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build()?,
        );
        templates.set_auto_escape_callback(|_| AutoEscape::None);
        templates.add_filter("fenced", fenced);
        templates.add_filter("json", json);
        templates.set_loader(|name: &str| {
            Ok(BUILT_IN.iter().find(|(known, _)| *known == name).map(|(_, text)| *text))
        });
        overrides.iter().try_for_each(|(name, text)| templates.add_template(name, text))?;
        Ok(Self(templates))
    }

    /// The prompt that asks for an answer to `message`, of an agent that `has_schema` already or not.
    pub fn render(
        &self,
        template: &str,
        message: &Message,
        briefing: &Briefing,
        controls: &Controls,
        has_schema: bool,
    ) -> Result<String, minijinja::Error> {
        let schema = Kind::schema(message.kind().replies());
        let writes_code = matches!(
            message,
            Message::TaskAssignment(_)
                | Message::ReviseRequest(ReviseRequest { mode: Mode::Diff, .. })
        );
        let reviews_code =
            matches!(message, Message::ReviewRequest(ReviewRequest { mode: Mode::Diff, .. }));
        let unused = [
            ("examples", !writes_code),
            ("choices", !writes_code),
            ("requirements", !reviews_code || briefing.specialty.is_some()),
            ("helpers", !controls.has_siblings),
            ("duplications", !controls.has_siblings),
            ("proof", briefing.proof_command.is_none()),
            ("plan_quote", briefing.specialty.is_none()),
        ];
        let unused: Vec<_> =
            unused.into_iter().filter_map(|(name, is_unused)| is_unused.then_some(name)).collect();
        let values = context! {
            message => Serde(message),
            briefing => Serde(briefing),
            controls => Serde(controls),
            reply_schema => schema.to_string(),
            reply_outline => if has_schema { String::new() } else { outline(&schema, &unused) },
        };
        self.0.get_template(template)?.render(values)
    }
}

/// An object as JSON, without its fields that are null.
fn json(value: minijinja::Value) -> String {
    let mut json = serde_json::json!(value);
    if let Some(fields) = json.as_object_mut() {
        fields.retain(|_, it| !it.is_null());
    }
    format!("{json:#}")
}

/// `text` as a Markdown code block that nothing inside it can close.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::briefing::Attachment;

    fn review(overrides: &Overrides, ticket: &str) -> String {
        let request = ReviewRequest { mode: Mode::Spec, artifact_ref: "s.md".into(), round: 1 };
        let attachment =
            Attachment { title: "T".into(), path: "t.md".into(), text: Some(ticket.into()) };
        let briefing = Briefing { exhibits: vec![attachment], ..Briefing::default() };
        Prompts::new(overrides)
            .unwrap()
            .render("critic.md", &request.into(), &briefing, &Controls::default(), false)
            .unwrap()
    }

    #[test]
    fn pasted_text_cannot_close_its_fence_or_run_as_a_template() {
        let prompt = review(&Overrides::new(), "```\n{{ 1 + 1 }} <b>");
        assert!(prompt.contains("````\n```\n{{ 1 + 1 }} <b>\n````"), "{prompt}");
    }

    #[test]
    fn a_project_can_replace_one_part() {
        let overrides = Overrides::from([("parts/confidence.md".into(), "Our scale.\n".into())]);
        let prompt = review(&overrides, "");
        assert!(prompt.contains("Our scale.") && !prompt.contains("90 to 100"), "{prompt}");
    }
}
