//! Gives parsed OTTL its meaning, as far as the subset reaches.

use std::cell::Cell;

use regex::Regex;
use serde_json::Value;

use super::evaluate::{Condition, Operand, Test};
use super::parser::{Call, Statement, Syntax};
use super::vocabulary::{self, Field};
use super::{Context, Fault, pattern};

const MAX_PATTERNS: usize = 32;

pub struct Checker {
    context: Context,
    patterns: Cell<usize>,
    /// Whether the paths so far name their context, as in `log.body`.
    prefixed: Cell<Option<bool>>,
}

fn outside(what: &str) -> Fault {
    Fault::NotChecked(format!("{what} is outside the supported subset"))
}

/// A known function with other arguments may still be right: newer collectors add optional ones.
fn misused(call: &Call, least: usize) -> Fault {
    if call.arguments.len() < least {
        return Fault::Invalid(format!("{} needs {least} argument{}", call.name, if least == 1 { "" } else { "s" }));
    }
    outside(&format!("this use of {}", call.name))
}

impl Checker {
    pub fn new(context: Context) -> Self {
        Self { context, patterns: Cell::new(0), prefixed: Cell::new(None) }
    }

    pub fn condition(&self, syntax: &Syntax) -> Result<Condition, Fault> {
        self.test(syntax).map(Condition)
    }

    pub fn statement(&self, Statement { editor, guard }: &Statement) -> Result<(), Fault> {
        self.editor(editor)?;
        guard.iter().try_for_each(|guard| self.test(guard).map(drop))
    }

    fn editor(&self, call: &Call) -> Result<(), Fault> {
        let is_text = |syntax: &Syntax| matches!(syntax, Syntax::Literal(Value::String(_)));
        match (call.name, call.arguments.as_slice()) {
            ("set", [target @ Syntax::Path { .. }, value]) => match (self.operand(target)?, self.operand(value)?) {
                (Operand::Path(field, keys), _) if field == Field::Body || !keys.is_empty() => Ok(()),
                (Operand::Path(Field::Name | Field::SeverityText, _), _) => self.text(value).map(drop),
                (Operand::Path(Field::SeverityNumber | Field::StatusCode, _), Operand::Literal(value))
                    if value.is_i64() =>
                {
                    Ok(())
                }
                _ => Err(outside("setting this path to such a value")),
            },
            ("delete_key", [map, key]) if is_text(key) => self.map(map),
            ("keep_keys", [map, Syntax::List(keys)]) if keys.iter().all(is_text) => self.map(map),
            ("delete_matching_keys", [map, Syntax::Literal(Value::String(keys))]) => {
                self.pattern(keys).and_then(|_| self.map(map))
            }
            ("replace_pattern", [target @ Syntax::Path { .. }, Syntax::Literal(Value::String(old)), new])
                if is_text(new) =>
            {
                self.pattern(old).and_then(|_| self.text(target)).map(drop)
            }
            ("set" | "delete_key" | "keep_keys" | "delete_matching_keys", _) => Err(misused(call, 2)),
            ("replace_pattern", _) => Err(misused(call, 3)),
            (name, _) => Err(outside(&format!("the editor {name}"))),
        }
    }

    fn map(&self, syntax: &Syntax) -> Result<(), Fault> {
        match self.operand(syntax)? {
            Operand::Path(field, keys) if field.is_map() && keys.is_empty() => Ok(()),
            _ => Err(outside("editing a map other than the attributes")),
        }
    }

    /// An operand that can be a string.
    fn text(&self, syntax: &Syntax) -> Result<Operand, Fault> {
        let operand = self.operand(syntax)?;
        let fits = match &operand {
            Operand::Path(field, keys) => {
                !keys.is_empty() || matches!(field, Field::Body | Field::Name | Field::SeverityText)
            }
            other => matches!(other, Operand::Literal(Value::String(_)) | Operand::Lowercase(_)),
        };
        if fits { Ok(operand) } else { Err(outside("another type where a string belongs")) }
    }

    fn test(&self, syntax: &Syntax) -> Result<Test, Fault> {
        let each = |parts: &[Syntax]| parts.iter().map(|part| self.test(part)).collect::<Result<Vec<_>, _>>();
        Ok(match syntax {
            Syntax::Any(parts) => Test::Any(each(parts)?),
            Syntax::All(parts) => Test::All(each(parts)?),
            Syntax::Not(part) => Test::Not(Box::new(self.test(part)?)),
            Syntax::Compare(left, comparison, right) => {
                Test::Compare(self.operand(left)?, *comparison, self.operand(right)?)
            }
            Syntax::Literal(Value::Bool(always)) => Test::Always(*always),
            Syntax::Call(call) => self.predicate(call)?,
            Syntax::Other(construct) => return Err(outside(construct)),
            Syntax::Path { .. } => return Err(outside("a path that is not compared with anything")),
            Syntax::Literal(_) | Syntax::Constant(_) | Syntax::List(_) => {
                return Err(Fault::Invalid("a value stands where a condition is needed".into()));
            }
        })
    }

    fn predicate(&self, call: &Call) -> Result<Test, Fault> {
        Ok(match (call.name, call.arguments.as_slice()) {
            ("IsMatch", [target, Syntax::Literal(Value::String(text))]) => {
                let pattern = self.pattern(text)?;
                Test::Matches(self.operand(target)?, pattern)
            }
            ("HasPrefix", [target, Syntax::Literal(Value::String(text))]) => {
                Test::HasPrefix(self.text(target)?, text.clone())
            }
            ("HasSuffix", [target, Syntax::Literal(Value::String(text))]) => {
                Test::HasSuffix(self.text(target)?, text.clone())
            }
            ("IsString", [target]) => Test::IsString(self.operand(target)?),
            ("IsMatch" | "HasPrefix" | "HasSuffix", _) => return Err(misused(call, 2)),
            ("IsString" | "Len" | "ToLowerCase", _) => return Err(misused(call, 1)),
            (name, _) => return Err(outside(&format!("the function {name}"))),
        })
    }

    fn operand(&self, syntax: &Syntax) -> Result<Operand, Fault> {
        Ok(match syntax {
            Syntax::Literal(value) => Operand::Literal(value.clone()),
            Syntax::Constant(name) => match vocabulary::constant(name, self.context) {
                Some(value) => Operand::Literal(value.into()),
                None => return Err(outside(&format!("the constant {name} of a {}", self.context))),
            },
            Syntax::Path { name, keys } => self.path(name, keys)?,
            Syntax::Call(call) => match (call.name, call.arguments.as_slice()) {
                ("Len", [target]) if matches!(target, Syntax::Path { .. }) && self.map(target).is_ok() => {
                    Operand::Length(Box::new(self.operand(target)?))
                }
                ("Len", [target]) => Operand::Length(Box::new(self.text(target)?)),
                ("ToLowerCase", [target]) => Operand::Lowercase(Box::new(self.text(target)?)),
                _ => Operand::Test(Box::new(self.predicate(call)?)),
            },
            Syntax::List(_) => return Err(outside("a list")),
            Syntax::Other(construct) => return Err(outside(construct)),
            Syntax::Any(_) | Syntax::All(_) | Syntax::Not(_) | Syntax::Compare(..) => {
                return Err(outside("a value in parentheses"));
            }
        })
    }

    fn path(&self, name: &str, keys: &[Syntax]) -> Result<Operand, Fault> {
        let field = Field::named(name, self.context)
            .filter(|field| keys.is_empty() || field.takes_keys())
            .ok_or_else(|| outside(&format!("this use of the path {name} of a {}", self.context)))?;
        let of_parent = field == Field::Resource || (self.context == Context::Datapoint && field != Field::Attributes);
        let prefixed = name.starts_with(&format!("{}.", self.context));
        if !of_parent && self.prefixed.replace(Some(prefixed)) == Some(!prefixed) {
            return Err(outside("mixing paths with and without their context"));
        }
        let keys = keys.iter().map(|key| match key {
            Syntax::Literal(Value::String(key)) => Ok(key.clone()),
            _ => Err(outside("an index that is not a string")),
        });
        Ok(Operand::Path(field, keys.collect::<Result<_, _>>()?))
    }

    fn pattern(&self, text: &str) -> Result<Regex, Fault> {
        if self.patterns.replace(self.patterns.get() + 1) >= MAX_PATTERNS {
            return Err(Fault::NotChecked(format!("the text has more than {MAX_PATTERNS} patterns")));
        }
        pattern::compile(text)
    }
}
