//! The reference page, from the catalogue.

use serde_json::Value;

use super::{Effect, Tool, catalogue};

const INTRODUCTION: &str = "# Tools

`sluice tools --markdown > docs/tools.md` writes this page from the catalogue.

A server lists the toolsets of its configured backends, and `core`. `--toolsets` adds others, or `all`. Changes are
listed only under the Mutation profile, and each is an operation that a [grant](policy.md) can name. The capabilities
of a read matter once the policy has [`Reads`](policy.md#business-data). [Answers](answers.md) has what all tools share.
";

pub fn page() -> String {
    let mut page = format!("{INTRODUCTION}\n| Tool | Effect | Toolsets |\n|---|---|---|\n");
    for tool in catalogue() {
        let toolsets: Vec<_> = tool.toolsets().iter().map(ToString::to_string).collect();
        page += &format!("| [`{0}`](#{0}) | {1} | {2} |\n", tool.name(), effect_in_full(tool), toolsets.join(", "));
    }
    for tool in catalogue() {
        page += &format!("\n## {}\n\n{}\n", tool.name(), tool.description());
        for (index, [name, kind, meaning]) in arguments(tool).enumerate() {
            page += if index == 0 { "\n| Argument | Type | Meaning |\n|---|---|---|\n" } else { "" };
            page += &format!("| `{name}` | {kind} | {} |\n", meaning.replace('|', "\\|").replace('\n', " "));
        }
    }
    page
}

/// The first sentence of the description, with the next if it says little.
pub fn summary(tool: &Tool) -> &str {
    let description = tool.description();
    let end = description.match_indices(". ").map(|(stop, _)| stop + 1).find(|end| *end >= 20);
    end.and_then(|end| description.get(..end)).unwrap_or(description)
}

pub fn effect_in_full(tool: &Tool) -> String {
    match tool.effect() {
        Effect::Read(needs @ [_, ..]) => {
            format!("read, under {}", needs.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and "))
        }
        effect => effect.to_string(),
    }
}

/// Each argument's name, type and meaning.
pub fn arguments(tool: &Tool) -> impl Iterator<Item = [String; 3]> {
    let schema = tool.input_schema();
    let required = schema.get("required").and_then(Value::as_array);
    schema.get("properties").and_then(Value::as_object).into_iter().flatten().map(move |(name, property)| {
        let is_required = required.is_some_and(|required| required.iter().any(|listed| listed == name));
        let meaning = property.get("description").and_then(Value::as_str).unwrap_or_default();
        [name.clone(), kind(property) + if is_required { ", required" } else { "" }, meaning.to_owned()]
    })
}

fn kind(schema: &Value) -> String {
    match (schema.get("enum").and_then(Value::as_array), schema.get("items")) {
        (Some(choices), _) => choices.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" or "),
        (_, Some(each)) => format!("list of {}", kind(each)),
        _ => schema.get("type").and_then(Value::as_str).unwrap_or("any").to_owned(),
    }
}
