//! Decides whether a statement may run, and rewrites it into the text that does.
//!
//! The syntax tree says what the statement is and which tables and functions it names. A second pass over the bare
//! lexemes does not rely on the tree, so it holds where PostgreSQL's grammar differs from the parser's. The statement
//! then runs with only `pg_catalog` on its search path, which those two passes leave no way to misuse.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::panic;

use sqlparser::ast::{Expr, Ident, ObjectName, Query, Statement, TableFactor, Visit, Visitor};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::functions;
use super::lexemes::{self, Lexed, Lexeme};
use crate::critter::postgres::quote_name;

const DEEPEST_NESTING: usize = 32;
const LEAST_STACK_BYTES: usize = 4 << 20;
const STACK_BYTES_PER_TOKEN: usize = 48 << 10;
/// Types whose values are looked up in the catalog.
const CATALOG_TYPES: &[&str] = &[
    "aclitem",
    "regclass",
    "regcollation",
    "regconfig",
    "regdictionary",
    "regnamespace",
    "regoper",
    "regoperator",
    "regproc",
    "regprocedure",
    "regrole",
    "regtype",
];

/// Names that exist in the database, which a statement must not reach by a way that the parser does not see.
#[derive(Debug, Default)]
pub struct Catalog {
    pub schemas: HashSet<String>,
    /// Every built-in function.
    pub functions: HashSet<String>,
    /// Those that `value.name` would call, and that do more than compute.
    pub field_functions: HashSet<String>,
}

/// A table that a statement may read.
#[derive(Clone, Copy, Debug)]
pub struct AllowedTable<'a> {
    pub schema: &'a str,
    pub name: &'a str,
}

#[derive(Debug)]
pub struct Judged {
    pub text: String,
    /// The names of `$1`, `$2` and so on.
    pub parameters: Vec<String>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("The statement does not parse: {0}.")]
    Syntax(String),
    #[error("The statement has more than {0}. Pass long lists as a parameter, as in `= any(@ids)`.")]
    TooLarge(String),
    #[error("Only one statement can run.")]
    SecondStatement,
    #[error("Only a SELECT can run, and {0} is not allowed.")]
    NotARead(&'static str),
    #[error("{0} is not a table of this store. Use one of allowedTables.")]
    Table(String),
    #[error("{0} is in several schemas. Name it with its schema, as in allowedTables.")]
    AmbiguousTable(String),
    #[error("The function {0} is not allowed. Aggregate, window, text, number, time, array and JSON functions are.")]
    Function(String),
    #[error("The name {0} is not allowed, as it could reach PostgreSQL's own catalog. Rename it if it is an alias.")]
    CatalogName(String),
    #[error("{0} is a schema, and may only stand before one of allowedTables. Rename it if it is an alias.")]
    Schema(String),
}

type Verdict<T = ()> = Result<T, Refusal>;

pub fn judge(statement: &str, tables: &[AllowedTable], catalog: &Catalog) -> Verdict<Judged> {
    let Lexed { tokens, mut lexemes, parameters } = lexemes::lex(statement)?;
    let named = survey_on_a_deep_stack(tokens)?;
    for relation in &named.relations {
        pin_relation(relation, &named.common_tables, tables, &mut lexemes)?;
    }
    check_lexemes(&lexemes, tables, catalog)?;
    Ok(Judged { text: lexemes::write(&lexemes), parameters })
}

/// The parser limits nesting, but builds `a + b + c` or `int[][]` in a loop, into a tree as deep as the text is long.
fn survey_on_a_deep_stack(tokens: Vec<TokenWithSpan>) -> Verdict<Named> {
    let needed = LEAST_STACK_BYTES + tokens.len() * STACK_BYTES_PER_TOKEN;
    let surveyed = panic::catch_unwind(|| stacker::maybe_grow(needed, needed, || survey(tokens)));
    surveyed.unwrap_or_else(|_| Err(Refusal::Syntax("the parser failed on it".into())))
}

fn survey(tokens: Vec<TokenWithSpan>) -> Verdict<Named> {
    let parser = Parser::new(&PostgreSqlDialect {}).with_recursion_limit(DEEPEST_NESTING);
    let mut parser = parser.with_tokens_with_locations(tokens);
    let parsed = parser.parse_statement().map_err(syntax)?;
    parser.expect_token(&Token::EOF).map_err(syntax)?;
    let Statement::Query(query) = parsed else { return Err(Refusal::NotARead("any other kind of statement")) };
    let mut named = Named::default();
    query.visit(&mut named).break_value().map_or(Ok(named), Err)
}

fn syntax(error: ParserError) -> Refusal {
    match error {
        ParserError::RecursionLimitExceeded => Refusal::TooLarge(format!("{DEEPEST_NESTING} levels of nesting")),
        ParserError::TokenizerError(text) | ParserError::ParserError(text) => {
            Refusal::Syntax(text.replace(" at Line: ", " at word ").replace(", Column: 1", ""))
        }
    }
}

/// What the syntax tree names as tables.
#[derive(Default)]
struct Named {
    relations: Vec<ObjectName>,
    common_tables: HashSet<String>,
}

impl Visitor for Named {
    type Break = Refusal;

    fn pre_visit_statement(&mut self, _: &Statement) -> ControlFlow<Refusal> {
        ControlFlow::Break(Refusal::NotARead("a statement that writes"))
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Refusal> {
        if !query.locks.is_empty() {
            return ControlFlow::Break(Refusal::NotARead("a locking clause"));
        }
        self.common_tables.extend(query.with.iter().flat_map(|with| &with.cte_tables).map(|cte| fold(&cte.alias.name)));
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<Refusal> {
        match factor {
            TableFactor::Table { name, args: None, .. } => self.relations.push(name.clone()),
            TableFactor::Table { name, .. } | TableFactor::Function { name, .. } => check_call(name)?,
            TableFactor::Derived { .. } | TableFactor::NestedJoin { .. } | TableFactor::UNNEST { .. } => {}
            _ => return ControlFlow::Break(Refusal::NotARead("this kind of FROM item")),
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expression: &Expr) -> ControlFlow<Refusal> {
        match expression {
            Expr::Function(function) => check_call(&function.name),
            _ => ControlFlow::Continue(()),
        }
    }
}

fn fold(name: &Ident) -> String {
    if name.quote_style.is_some() { name.value.clone() } else { name.value.to_ascii_lowercase() }
}

fn parts(name: &ObjectName) -> Vec<String> {
    name.0.iter().map(|part| part.as_ident().map(fold).unwrap_or_default()).collect()
}

fn check_call(name: &ObjectName) -> ControlFlow<Refusal> {
    match parts(name).as_slice() {
        [name] if functions::is_allowed(name) => ControlFlow::Continue(()),
        parts => ControlFlow::Break(Refusal::Function(parts.join("."))),
    }
}

/// Makes the name mean to the server what it meant here: a table gets its schema, and a WITH query's name gets quotes.
/// Such a name, used outside its scope, then finds nothing.
fn pin_relation(
    relation: &ObjectName,
    common_tables: &HashSet<String>,
    tables: &[AllowedTable],
    lexemes: &mut [Lexeme],
) -> Verdict {
    let parts = parts(relation);
    let not_allowed = || Refusal::Table(parts.join("."));
    let pinned = match parts.as_slice() {
        [schema, name] => return is_allowed(tables, schema, name).then_some(()).ok_or_else(not_allowed),
        [name] if common_tables.contains(name) => Lexeme::QuotedName(name.clone()),
        [name] => match tables.iter().filter(|table| table.name == name).collect::<Vec<_>>().as_slice() {
            [] => return Err(not_allowed()),
            [table] => Lexeme::Table(format!("{}.{}", quote_name(table.schema), quote_name(table.name))),
            _ => return Err(Refusal::AmbiguousTable(name.clone())),
        },
        _ => return Err(not_allowed()),
    };
    let line = relation.0.first().and_then(|part| part.as_ident()).map_or(0, |name| name.span.start.line as usize);
    let lexeme = line.checked_sub(1).and_then(|index| lexemes.get_mut(index));
    *lexeme.filter(|lexeme| lexeme.name() == parts.first().map(String::as_str)).ok_or_else(not_allowed)? = pinned;
    Ok(())
}

fn is_allowed(tables: &[AllowedTable], schema: &str, name: &str) -> bool {
    tables.iter().any(|table| table.schema == schema && table.name == name)
}

fn check_lexemes(lexemes: &[Lexeme], tables: &[AllowedTable], catalog: &Catalog) -> Verdict {
    for (index, lexeme) in lexemes.iter().enumerate() {
        let Some(name) = lexeme.name() else { continue };
        let next_is = |symbol| lexemes.get(index + 1).is_some_and(|next| next.is(symbol));
        let follows_dot = index.checked_sub(1).and_then(|before| lexemes.get(before)).is_some_and(|last| last.is("."));
        let member = lexemes.get(index + 2).and_then(Lexeme::name).unwrap_or_default();
        match (lexeme, name) {
            (Lexeme::Word(_), "into") => return Err(Refusal::NotARead("INTO")),
            (Lexeme::Word(_), "table") => return Err(Refusal::NotARead("TABLE")),
            (Lexeme::Word(_), "current_user" | "session_user" | "current_role" | "user") if !follows_dot => {
                return Err(Refusal::Function(name.to_owned()));
            }
            _ => {}
        }
        if next_is(".") && catalog.schemas.contains(name) && !is_allowed(tables, name, member) {
            return Err(Refusal::Schema(name.to_owned()));
        }
        // `value.name` calls the function `name` on the value, if it has no such field.
        let may_call = (next_is("(") && (follows_dot || catalog.functions.contains(name)))
            || (follows_dot && catalog.field_functions.contains(name));
        if may_call && (!functions::is_allowed(name) || (follows_dot && next_is("("))) {
            return Err(Refusal::Function(name.to_owned()));
        }
        // Every table and view of `pg_catalog` starts with `pg_`. An array's type is its element's after `_`.
        let bare = name.trim_start_matches('_');
        if (bare.starts_with("pg_") && !functions::is_allowed(name)) || CATALOG_TYPES.contains(&bare) {
            return Err(Refusal::CatalogName(name.to_owned()));
        }
    }
    Ok(())
}
