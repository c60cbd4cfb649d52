//! A reply's schema in the narrower forms that model APIs accept.

use serde_json::{Map, Value, json};

/// The strict form has no maps, so each becomes an object with a list of names and values in this field.
const ENTRIES: &str = "entries";

/// A tool's input must be one object, so a choice of types becomes an object with the fields of
/// all. The reply is still checked against the exact schema afterwards.
pub fn one_object(mut schema: Value) -> Value {
    let Some(choices) = schema.get("oneOf").and_then(Value::as_array) else {
        schema.as_object_mut().map(|object| object.shift_remove("$schema"));
        return schema;
    };
    let mut properties: Map<_, _> = choices
        .iter()
        .filter_map(|choice| choice["properties"].as_object().cloned())
        .flatten()
        .collect();
    properties["type"]["enum"] = choices.iter().map(|choice| choice["title"].clone()).collect();
    let required: Vec<_> = properties
        .keys()
        .filter(|name| choices.iter().all(|choice| is_required(choice, name)))
        .collect();
    json!({"type": "object", "properties": properties, "required": required})
}

/// OpenAI's strict form: no extra fields, every field required, and null for one that is left out.
pub fn strict(schema: Value) -> Value {
    let mut schema = one_object(schema);
    tighten(&mut schema);
    schema
}

/// In the style of a TypeScript type, for a model that reads it in its prompt. That takes a fifth of the room.
pub fn outline(schema: &Value, left_out: &[&str]) -> String {
    let list = |values: &Value, one: &dyn Fn(&Value) -> String, joint| {
        Some(
            values
                .as_array()?
                .iter()
                .filter(|value| !value.is_null())
                .map(one)
                .collect::<Vec<_>>()
                .join(joint),
        )
    };
    let choices = list(&schema["oneOf"], &|choice| outline(choice, left_out), "\nor ");
    let fields = schema["properties"].as_object().map(|fields| {
        let field = |(name, field): (&String, _)| {
            format!(
                "\"{name}\"{}: {}",
                if is_required(schema, name) { "" } else { "?" },
                outline(field, left_out)
            )
        };
        let fields = fields.iter().filter(|(name, _)| !left_out.contains(&name.as_str()));
        format!("{{{}}}", fields.map(field).collect::<Vec<_>>().join(", "))
    });
    let items = schema.get("items").map(|item| format!("[{}]", outline(item, left_out)));
    let map = schema.get("additionalProperties").filter(|values| values.is_object());
    let map = map.map(|values| format!("{{NAME: {}}}", outline(values, left_out)));
    let plain = || schema["type"].as_str().or(schema["type"][0].as_str()).unwrap_or("any").into();
    choices
        .or(fields)
        .or(items)
        .or(map)
        .or(list(&schema["enum"], &Value::to_string, "|"))
        .unwrap_or_else(plain)
}

/// Undoes what [`strict`] did to the maps in a `reply`.
pub fn restore_maps(reply: &mut Value) {
    let entries =
        reply.as_object().filter(|object| object.len() == 1).and_then(|it| it.get(ENTRIES));
    if let Some(Value::Array(entries)) = entries {
        let entry =
            |entry: &Value| Some((entry["name"].as_str()?.to_owned(), entry["value"].clone()));
        *reply = Value::Object(entries.iter().filter_map(entry).collect());
    }
    reply.as_object_mut().into_iter().flat_map(Map::values_mut).for_each(restore_maps);
}

fn tighten(schema: &mut Value) {
    if let Some(values) = schema.get("additionalProperties").filter(|it| it.is_object()).cloned() {
        let fields = json!({"name": {"type": "string"}, "value": values});
        let entry = json!({"type": "object", "properties": fields, "required": ["name", "value"]});
        schema["properties"] = json!({ENTRIES: {"type": "array", "items": entry}});
        schema["required"] = json!([ENTRIES]);
    }
    let original = schema.clone();
    let Some(object) = schema.as_object_mut() else { return };
    object.shift_remove("format");
    object.get_mut("items").into_iter().for_each(tighten);
    let Some(Value::Object(properties)) = object.get_mut("properties") else { return };
    for (name, property) in properties.iter_mut() {
        tighten(property);
        if !is_required(&original, name) && property["type"].is_string() {
            property["type"] = json!([property["type"], "null"]);
        }
    }
    let required = properties.keys().cloned().collect();
    object.insert("required".into(), required);
    object.insert("additionalProperties".into(), false.into());
}

fn is_required(schema: &Value, name: &str) -> bool {
    schema["required"].as_array().is_some_and(|names| names.contains(&name.into()))
}

#[cfg(test)]
mod tests {
    use spar_mailbox_schemas::Kind;

    use super::*;

    fn assert_strict(schema: &Value) {
        for keyword in ["oneOf", "anyOf", "allOf", "$ref", "$schema", "format", "default"] {
            assert!(schema.get(keyword).is_none(), "{keyword} in {schema}");
        }
        schema.get("items").into_iter().for_each(assert_strict);
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            assert!(
                is_required(schema, name) && schema["additionalProperties"] == false,
                "{schema}"
            );
            assert_strict(property);
        }
    }

    #[test]
    fn every_reply_has_a_strict_form() {
        for replies in Kind::ALL.iter().map(|kind| kind.replies()).filter(|all| !all.is_empty()) {
            let schema = strict(Kind::schema(replies));
            assert_eq!(schema["type"], "object");
            assert_strict(&schema);
        }
    }

    #[test]
    fn a_map_goes_as_a_list_and_comes_back() {
        let services = &strict(Kind::schema(&[Kind::SetupProposal]))["properties"]["services"];
        assert_eq!(services["properties"][ENTRIES]["items"]["required"], json!(["name", "value"]));
        let env = json!({ENTRIES: [{"name": "A", "value": "1"}]});
        let mut reply = json!({"services": {ENTRIES: [{"name": "db", "value": {"env": env}}]}});
        restore_maps(&mut reply);
        assert_eq!(reply, json!({"services": {"db": {"env": {"A": "1"}}}}));
    }

    #[test]
    fn a_choice_keeps_both_types_and_frees_their_own_fields() {
        let ruling = Kind::schema(Kind::Rebut.replies());
        assert_eq!(one_object(ruling.clone())["required"], json!(["type", "finding_index"]));
        let properties = &strict(ruling)["properties"];
        assert_eq!(properties["type"]["enum"], json!(["finding.drop", "finding.hold"]));
        assert_eq!(properties["counter"]["type"], json!(["string", "null"]));
    }
}
