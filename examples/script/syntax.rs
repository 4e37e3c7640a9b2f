//! Reads source text into nested lists: `(name "text" 12) ; comment`.

use crate::fault::Fault;

/// The compiler recurses this deep at most.
const MAX_NESTING: usize = 100;

pub enum Form<'source> {
    Number(i64),
    Text(&'source str),
    Name(&'source str),
    List(Vec<Form<'source>>),
}

pub fn read(source: &str) -> Result<Vec<Form<'_>>, Fault> {
    let is_blank = |c: char| c.is_whitespace() || c == '\u{feff}';
    let (mut forms, mut open_lists) = (Vec::new(), Vec::new());
    let mut rest = source.trim_start_matches(is_blank);
    while let Some(first) = rest.chars().next() {
        let mistake = |problem: &str| {
            let line = 1 + source[..source.len() - rest.len()].matches('\n').count();
            Fault::script(format!("line {line}: {problem}"))
        };
        let token_len = match first {
            ';' => rest.find('\n').unwrap_or(rest.len()),
            '(' if open_lists.len() == MAX_NESTING => return Err(mistake("lists nest too deeply")),
            '(' => {
                open_lists.push(std::mem::take(&mut forms));
                1
            }
            ')' => {
                let outer = open_lists.pop().ok_or_else(|| mistake("`)` closes nothing"))?;
                let list = std::mem::replace(&mut forms, outer);
                forms.push(Form::List(list));
                1
            }
            '"' => {
                let (text, _) = rest[1..].split_once('"').ok_or_else(|| mistake("the text never ends"))?;
                forms.push(Form::Text(text));
                text.len() + 2
            }
            _ => {
                let word = &rest[..rest.find(|c| is_blank(c) || "();\"".contains(c)).unwrap_or(rest.len())];
                forms.push(word.parse().map_or(Form::Name(word), Form::Number));
                word.len()
            }
        };
        rest = rest[token_len..].trim_start_matches(is_blank);
    }
    if open_lists.is_empty() { Ok(forms) } else { Err(Fault::script("a `)` is missing at the end")) }
}
