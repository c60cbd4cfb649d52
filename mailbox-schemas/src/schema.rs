//! JSON Schemas, generated from the types.

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::Kind;

// Claude Code refuses later drafts.
const DRAFT: &str = "http://json-schema.org/draft-07/schema#";

impl Kind {
    /// The self-contained JSON Schema (draft 7) of a message that has one of the types `kinds`.
    pub fn schema(kinds: &[Self]) -> Value {
        let mut schema = Map::from_iter([("$schema".into(), DRAFT.into())]);
        match kinds {
            [only] => schema.extend(only.object()),
            _ => {
                let choices = kinds.iter().map(|kind| Value::Object(kind.object())).collect();
                schema.insert("oneOf".into(), choices);
            }
        }
        schema.into()
    }

    fn object(self) -> Map<String, Value> {
        let settings = SchemaSettings::draft07().with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
        let mut object = std::mem::take(self.fields(settings.into_generator()).ensure_object());
        object.insert("title".into(), self.tag().into());
        if let Some(Value::Object(properties)) = object.get_mut("properties") {
            let tag = json!({"type": "string", "enum": [self.tag()]});
            properties.shift_insert(0, "type".into(), tag);
        }
        if let Value::Array(required) = object.entry("required").or_insert(json!([])) {
            required.insert(0, "type".into());
        }
        object
    }
}
