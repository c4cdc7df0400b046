//! Reads tokens as OTTL's grammar, without asking what the names mean.

use serde_json::Value;

use super::Fault;
use super::lexer::{Placed, Token};

const MAX_DEPTH: usize = 32;
const KEYWORDS: [&str; 4] = ["and", "or", "not", "where"];

#[derive(Debug)]
pub enum Syntax<'a> {
    Any(Vec<Self>),
    All(Vec<Self>),
    Not(Box<Self>),
    Compare(Box<Self>, Comparison, Box<Self>),
    Literal(Value),
    Constant(&'a str),
    Path {
        name: String,
        keys: Vec<Self>,
    },
    Call(Call<'a>),
    List(Vec<Self>),
    /// Well formed, but with no meaning in the subset. Names the construct.
    Other(&'static str),
}

#[derive(Debug)]
pub struct Call<'a> {
    pub name: &'a str,
    pub arguments: Vec<Syntax<'a>>,
}

pub struct Statement<'a> {
    pub editor: Call<'a>,
    pub guard: Option<Syntax<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
pub enum Comparison {
    #[strum(serialize = "==")]
    Equal,
    #[strum(serialize = "!=")]
    NotEqual,
    #[strum(serialize = "<")]
    Less,
    #[strum(serialize = "<=")]
    AtMost,
    #[strum(serialize = ">")]
    Greater,
    #[strum(serialize = ">=")]
    AtLeast,
}

pub fn condition<'a>(tokens: &[Placed<'a>]) -> Result<Syntax<'a>, Fault> {
    let mut parser = Parser { rest: tokens, depth: 0 };
    let syntax = parser.any()?;
    parser.finish(syntax)
}

pub fn statement<'a>(tokens: &[Placed<'a>]) -> Result<Statement<'a>, Fault> {
    let mut parser = Parser { rest: tokens, depth: 0 };
    if !opens_with_editor(tokens) {
        return Err(parser.expected("an editor, such as set(…)"));
    }
    let editor = Call { name: parser.word()?, arguments: parser.arguments()? };
    let guard = parser.eat(&Token::Word("where")).then(|| parser.any()).transpose()?;
    parser.finish(Statement { editor, guard })
}

pub fn opens_with_editor(tokens: &[Placed]) -> bool {
    matches!(tokens, [(Token::Word(name), _), (Token::Symbol("("), _), ..]
        if !is_capitalized(name) && !KEYWORDS.contains(name))
}

fn is_capitalized(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_uppercase())
}

struct Parser<'t, 'a> {
    rest: &'t [Placed<'a>],
    depth: usize,
}

type Parsed<'a> = Result<Syntax<'a>, Fault>;

impl<'t, 'a> Parser<'t, 'a> {
    fn any(&mut self) -> Parsed<'a> {
        self.joined("or", Self::all, Syntax::Any)
    }

    fn all(&mut self) -> Parsed<'a> {
        self.joined("and", Self::negation, Syntax::All)
    }

    fn joined(
        &mut self,
        word: &str,
        part: fn(&mut Self) -> Parsed<'a>,
        join: fn(Vec<Syntax<'a>>) -> Syntax<'a>,
    ) -> Parsed<'a> {
        let first = part(self)?;
        if self.peek() != Some(&Token::Word(word)) {
            return Ok(first);
        }
        let mut parts = vec![first];
        while self.eat(&Token::Word(word)) {
            parts.push(part(self)?);
        }
        Ok(join(parts))
    }

    fn negation(&mut self) -> Parsed<'a> {
        if self.eat(&Token::Word("not")) { Ok(Syntax::Not(Box::new(self.comparison()?))) } else { self.comparison() }
    }

    fn comparison(&mut self) -> Parsed<'a> {
        let left = self.value()?;
        let Some(Token::Symbol(symbol)) = self.peek() else { return Ok(left) };
        let Ok(comparison) = symbol.parse() else { return Ok(left) };
        self.advance();
        Ok(Syntax::Compare(Box::new(left), comparison, Box::new(self.value()?)))
    }

    fn value(&mut self) -> Parsed<'a> {
        let mut value = self.operand()?;
        while ["+", "-", "*", "/"].into_iter().any(|operator| self.eat_symbol(operator)) {
            self.operand()?;
            value = Syntax::Other("arithmetic");
        }
        Ok(value)
    }

    fn operand(&mut self) -> Parsed<'a> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Fault::NotChecked(format!("the text nests deeper than {MAX_DEPTH} levels")));
        }
        let operand = match self.peek() {
            Some(Token::Word(_)) => self.named()?,
            Some(Token::Text(text)) => self.single(Syntax::Literal(text.as_str().into())),
            Some(Token::Number(digits)) => self.single(number(digits)),
            Some(Token::Symbol(sign @ ("-" | "+"))) => {
                self.advance();
                match self.peek() {
                    Some(Token::Number(digits)) => self.single(number(&format!("{sign}{digits}"))),
                    _ => self.operand().map(|_| Syntax::Other("arithmetic"))?,
                }
            }
            Some(Token::Symbol("(")) => self.group()?,
            Some(Token::Symbol("[")) => Syntax::List(self.enclosed("[", "]", Self::value)?),
            Some(Token::Symbol("{")) => self.enclosed("{", "}", Self::entry).map(|_| Syntax::Other("a map"))?,
            _ => return Err(self.expected("a value")),
        };
        self.depth -= 1;
        Ok(operand)
    }

    fn group(&mut self) -> Parsed<'a> {
        self.expect("(")?;
        let inside = self.any()?;
        self.expect(")")?;
        // Kept as a group, since a value in parentheses is not allowed everywhere that a value is.
        Ok(Syntax::All(vec![inside]))
    }

    fn entry(&mut self) -> Parsed<'a> {
        self.operand()?;
        self.expect(":")?;
        self.value()
    }

    fn named(&mut self) -> Parsed<'a> {
        if opens_with_editor(self.rest) {
            return Err(self.expected("a value; a function that gives one has a capital, such as IsMatch,"));
        }
        match self.word()? {
            "nil" => Ok(Syntax::Literal(Value::Null)),
            "true" => Ok(Syntax::Literal(true.into())),
            "false" => Ok(Syntax::Literal(false.into())),
            name if self.peek() == Some(&Token::Symbol("(")) => {
                let call = Call { name, arguments: self.arguments()? };
                Ok(if self.keys()?.is_empty() { Syntax::Call(call) } else { Syntax::Other("indexing a result") })
            }
            name if is_capitalized(name) => Ok(Syntax::Constant(name)),
            name => self.path(name.to_owned()),
        }
    }

    fn path(&mut self, mut name: String) -> Parsed<'a> {
        let mut keys = self.keys()?;
        let mut keys_inside = false;
        while self.eat_symbol(".") {
            keys_inside |= !keys.is_empty();
            name.push('.');
            name.push_str(self.word()?);
            keys = self.keys()?;
        }
        Ok(if keys_inside { Syntax::Other("a field after an index") } else { Syntax::Path { name, keys } })
    }

    fn keys(&mut self) -> Result<Vec<Syntax<'a>>, Fault> {
        let mut keys = Vec::new();
        while self.eat_symbol("[") {
            keys.push(self.value()?);
            self.expect("]")?;
        }
        Ok(keys)
    }

    fn arguments(&mut self) -> Result<Vec<Syntax<'a>>, Fault> {
        self.enclosed("(", ")", |parser| match parser.rest {
            [(Token::Word(_), _), (Token::Symbol("="), _), value @ ..] => {
                parser.rest = value;
                parser.value().map(|_| Syntax::Other("a named argument"))
            }
            _ => parser.value(),
        })
    }

    fn enclosed(
        &mut self,
        open: &'static str,
        close: &'static str,
        item: fn(&mut Self) -> Parsed<'a>,
    ) -> Result<Vec<Syntax<'a>>, Fault> {
        self.expect(open)?;
        let mut items = Vec::new();
        while !self.eat_symbol(close) {
            if !items.is_empty() && !self.eat_symbol(",") {
                return Err(self.expected(&format!("',' or '{close}'")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn word(&mut self) -> Result<&'a str, Fault> {
        match self.peek() {
            Some(Token::Word(word)) if !KEYWORDS.contains(word) => Ok(self.single(word)),
            _ => Err(self.expected("a name or a value")),
        }
    }

    fn finish<T>(&self, parsed: T) -> Result<T, Fault> {
        match self.peek() {
            None => Ok(parsed),
            Some(Token::Symbol("=")) => Err(self.expected("'=='")),
            Some(_) => Err(self.expected("an operator or the end")),
        }
    }

    fn peek(&self) -> Option<&'t Token<'a>> {
        self.rest.first().map(|(token, _)| token)
    }

    fn advance(&mut self) {
        self.rest.split_off_first();
    }

    /// Passes the one token that `parsed` was made from.
    fn single<T>(&mut self, parsed: T) -> T {
        self.advance();
        parsed
    }

    fn eat(&mut self, token: &Token) -> bool {
        self.peek() == Some(token) && self.single(true)
    }

    fn eat_symbol(&mut self, symbol: &'static str) -> bool {
        self.eat(&Token::Symbol(symbol))
    }

    fn expect(&mut self, symbol: &'static str) -> Result<(), Fault> {
        if self.eat_symbol(symbol) { Ok(()) } else { Err(self.expected(&format!("'{symbol}'"))) }
    }

    fn expected(&self, what: &str) -> Fault {
        Fault::Invalid(match self.rest.first() {
            Some((_, position)) => format!("expected {what} at position {position}"),
            None => format!("expected {what} at the end"),
        })
    }
}

fn number(digits: &str) -> Syntax<'static> {
    let real = || digits.parse().ok().filter(|_| digits.contains('.')).and_then(serde_json::Number::from_f64);
    // The collector reads a leading zero as octal.
    let decimal = !matches!(digits.trim_start_matches(['+', '-']).as_bytes(), [b'0', b'0'..=b'9', ..]);
    match digits.parse::<i64>().map(Into::into).ok().or_else(real) {
        Some(number) if decimal => Syntax::Literal(Value::Number(number)),
        _ => Syntax::Other("this form of number"),
    }
}
