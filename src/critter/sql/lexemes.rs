//! A statement as a list of words, literals and symbols, and back to text.
//!
//! The server never sees the caller's text. It gets these lexemes, each written out anew with a space after it, so
//! that no comment, escape or quoting style can mean one thing to our parser and another to PostgreSQL's.

use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::tokenizer::{Span, Token, TokenWithSpan, Tokenizer};

use super::Refusal;
use crate::critter::postgres::{quote_name, quote_text};

const MOST_BYTES: usize = 64 * 1024;
const MOST_TOKENS: usize = 2000;
/// PostgreSQL cuts longer names, which would make one name stand for another.
const LONGEST_NAME: usize = 63;
const SYMBOL_CHARACTERS: &str = "+-*/<>=~!@#%^&|?()[],.:";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lexeme {
    /// A keyword or a name without quotes, in lower case as the server reads it.
    Word(String),
    QuotedName(String),
    Text(String),
    Number(String),
    Symbol(String),
    /// `$1`, `$2` and so on.
    Parameter(usize),
    /// A table that has been judged, as `"schema"."name"`.
    Table(String),
}

/// One statement. `tokens` are for the parser, and correspond to `lexemes` one to one.
pub struct Lexed {
    pub tokens: Vec<TokenWithSpan>,
    pub lexemes: Vec<Lexeme>,
    /// The names of `$1`, `$2` and so on.
    pub parameters: Vec<String>,
}

impl Lexeme {
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Word(name) | Self::QuotedName(name) => Some(name),
            _ => None,
        }
    }

    pub fn is(&self, symbol: &str) -> bool {
        matches!(self, Self::Symbol(own) if own == symbol)
    }
}

pub fn lex(statement: &str) -> Result<Lexed, Refusal> {
    if statement.len() > MOST_BYTES {
        return Err(Refusal::TooLarge(format!("{MOST_BYTES} bytes")));
    }
    let mut parameters = Vec::new();
    let mut tokens = number_parameters(tokenize(statement)?, &mut parameters)?;
    tokens.retain(|token| !matches!(token, Token::Whitespace(_)));
    while tokens.pop_if(|last| *last == Token::SemiColon).is_some() {}
    if tokens.len() > MOST_TOKENS {
        return Err(Refusal::TooLarge(format!("{MOST_TOKENS} words and symbols")));
    }
    let lexemes = tokens.iter().map(lexeme).collect::<Result<_, _>>()?;
    // A token's line is its place in the list, by which a name in the syntax tree finds its lexeme.
    let placed = |(token, line)| TokenWithSpan::new(token, Span::new((line, 1).into(), (line, 2).into()));
    Ok(Lexed { tokens: tokens.into_iter().zip(1_u64..).map(placed).collect(), lexemes, parameters })
}

fn tokenize(text: &str) -> Result<Vec<Token>, Refusal> {
    Tokenizer::new(&PostgreSqlDialect {}, text).tokenize().map_err(|error| Refusal::Syntax(error.to_string()))
}

/// Turns each `@name` into `$n`. In `version>@least` the tokenizer takes `>@` for one operator, which is split here.
fn number_parameters(tokens: Vec<Token>, names: &mut Vec<String>) -> Result<Vec<Token>, Refusal> {
    let mut numbered: Vec<Token> = Vec::with_capacity(tokens.len());
    for token in tokens {
        let operator = match (&token, numbered.last()) {
            (Token::Placeholder(_), _) => return Err(Refusal::Syntax("write parameters as @name".into())),
            (Token::Word(_), Some(Token::AtSign)) => Some(String::new()),
            (Token::Word(_), Some(Token::ArrowAt)) => Some("<".to_owned()),
            (Token::Word(_), Some(Token::CustomBinaryOperator(text))) => text.strip_suffix('@').map(str::to_owned),
            _ => None,
        };
        match (token, operator) {
            (Token::Word(word), Some(operator)) => {
                numbered.pop();
                numbered.extend(tokenize(&operator)?);
                let known = names.iter().position(|name| *name == word.value);
                numbered.push(Token::Placeholder(format!("${}", known.unwrap_or(names.len()) + 1)));
                names.extend(known.is_none().then_some(word.value));
                if names.len() > MOST_TOKENS {
                    return Err(Refusal::TooLarge(format!("{MOST_TOKENS} words and symbols")));
                }
            }
            (token, _) => numbered.push(token),
        }
    }
    Ok(numbered)
}

fn lexeme(token: &Token) -> Result<Lexeme, Refusal> {
    let lexeme = match token {
        Token::SemiColon => return Err(Refusal::SecondStatement),
        Token::Word(word) if word.value.len() > LONGEST_NAME => None,
        Token::Word(word) => match word.quote_style {
            None => is_plain_word(&word.value).then(|| Lexeme::Word(word.value.to_ascii_lowercase())),
            Some(quote) => (quote == '"').then(|| Lexeme::QuotedName(word.value.clone())),
        },
        Token::SingleQuotedString(text) | Token::EscapedStringLiteral(text) | Token::UnicodeStringLiteral(text) => {
            Some(Lexeme::Text(text.clone()))
        }
        Token::DollarQuotedString(quoted) => Some(Lexeme::Text(quoted.value.clone())),
        Token::Number(digits, false) => digits.parse::<f64>().is_ok().then(|| Lexeme::Number(digits.clone())),
        Token::Placeholder(text) => text.trim_start_matches('$').parse().ok().map(Lexeme::Parameter),
        other => Some(other.to_string()).filter(|text| is_symbol(text)).map(Lexeme::Symbol),
    };
    let holds_nul =
        |lexeme: &Lexeme| matches!(lexeme, Lexeme::Text(text) | Lexeme::QuotedName(text) if text.contains('\0'));
    lexeme.filter(|lexeme| !holds_nul(lexeme)).ok_or_else(|| {
        Refusal::Syntax(format!(
            "{} is not understood",
            token.to_string().chars().take(LONGEST_NAME).collect::<String>()
        ))
    })
}

fn is_plain_word(word: &str) -> bool {
    word.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && word.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
}

fn is_symbol(text: &str) -> bool {
    text.chars().all(|letter| SYMBOL_CHARACTERS.contains(letter)) && !text.contains("--") && !text.contains("/*")
}

pub fn write(lexemes: &[Lexeme]) -> String {
    let mut text = String::new();
    for lexeme in lexemes {
        match lexeme {
            Lexeme::Word(plain) | Lexeme::Number(plain) | Lexeme::Symbol(plain) | Lexeme::Table(plain) => {
                text.push_str(plain);
            }
            Lexeme::QuotedName(name) => text.push_str(&quote_name(name)),
            Lexeme::Text(value) => text.push_str(&quote_text(value)),
            Lexeme::Parameter(number) => text.push_str(&format!("${number}")),
        }
        text.push(' ');
    }
    text
}
