//! The features that are used when there is no template. `@` stands for a column's number.

use super::template::Template;
use crate::model::error::Result;

const WORDS: &str = "\
Ubias
Uword:%x[0,@]
Ulower:%lower[0,@]
Uw-2:%norm[-2,@]
Uw-1:%norm[-1,@]
Uw0:%norm[0,@]
Uw+1:%norm[1,@]
Uw+2:%norm[2,@]
Uw-2,w-1:%norm[-2,@] %norm[-1,@]
Uw-1,w0:%norm[-1,@] %norm[0,@]
Uw0,w+1:%norm[0,@] %norm[1,@]
Uw+1,w+2:%norm[1,@] %norm[2,@]
Uw-1,w+1:%norm[-1,@] %norm[1,@]
Ushape:%shape[0,@]
Us-2:%shortshape[-2,@]
Us-1:%shortshape[-1,@]
Us0:%shortshape[0,@]
Us+1:%shortshape[1,@]
Us+2:%shortshape[2,@]
Us-1,s0:%shortshape[-1,@] %shortshape[0,@]
Us0,s+1:%shortshape[0,@] %shortshape[1,@]
Us-1,s0,s+1:%shortshape[-1,@] %shortshape[0,@] %shortshape[1,@]
Uw-1,s0:%norm[-1,@] %shortshape[0,@]
Us0,w+1:%shortshape[0,@] %norm[1,@]
Us-1,w0:%shortshape[-1,@] %norm[0,@]
Uw0,s+1:%norm[0,@] %shortshape[1,@]
Uprefix1:%prefix[0,@,1]
Uprefix2:%prefix[0,@,2]
Usuffix1:%suffix[0,@,1]
Usuffix2:%suffix[0,@,2]
Usuffix3-1:%suffix[-1,@,3]
Usuffix3+1:%suffix[1,@,3]
Ugram4:%ngrams[0,@,4]
B
";

/// The template for tokens of one character. Their affixes and word forms would all be the same
/// feature, and would drown the pairs that matter. The two nearest pairs come twice, with and without
/// their digits, which also doubles the speed at which they are learned.
const CHARACTERS: &str = "\
Ubias
Uc-1:%lower[-1,@]
Uc0:%lower[0,@]
Uc+1:%lower[1,@]
Ulower-1,0:%lower[-1,@] %lower[0,@]
Ulower0,+1:%lower[0,@] %lower[1,@]
Uc-2,c-1:%norm[-2,@] %norm[-1,@]
Uc-1,c0:%norm[-1,@] %norm[0,@]
Uc0,c+1:%norm[0,@] %norm[1,@]
Uc+1,c+2:%norm[1,@] %norm[2,@]
Uc-1,c+1:%norm[-1,@] %norm[1,@]
Uc-1,c0,c+1:%norm[-1,@] %norm[0,@] %norm[1,@]
Us-1,s0,s+1:%shape[-1,@] %shape[0,@] %shape[1,@]
B
";

/// The template for each column after the first.
const EXTRA: &str = "\
Ucol@-2:%x[-2,@]
Ucol@-1:%x[-1,@]
Ucol@+0:%x[0,@]
Ucol@+1:%x[1,@]
Ucol@+2:%x[2,@]
Ucol@-2-1:%x[-2,@] %x[-1,@]
Ucol@-1+0:%x[-1,@] %x[0,@]
Ucol@+0+1:%x[0,@] %x[1,@]
Ucol@+1+2:%x[1,@] %x[2,@]
Ucol@-2-1+0:%x[-2,@] %x[-1,@] %x[0,@]
Ucol@-1+0+1:%x[-1,@] %x[0,@] %x[1,@]
Ucol@+0+1+2:%x[0,@] %x[1,@] %x[2,@]
";

impl Template {
    /// The built-in template for these input columns, of which the first holds the tokens.
    pub(crate) fn builtin(columns: &[usize], characters: bool) -> Result<Self> {
        let tokens = if characters { CHARACTERS } else { WORDS };
        let parts = std::iter::once(tokens).chain(std::iter::repeat(EXTRA)).zip(columns);
        let text: String =
            parts.map(|(lines, column)| lines.replace('@', &column.to_string())).collect();
        Self::parse("the built-in template", &text)
    }
}
