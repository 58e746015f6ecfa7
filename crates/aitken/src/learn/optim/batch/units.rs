//! A change of variables, x = unit · u. The optimisers move u, while the loss and the penalties
//! remain functions of x.

/// Beyond these units, the square of a raw input does not fit 32 bits.
const SQUARABLE: std::ops::RangeInclusive<f32> = 1e-14..=1e14;

/// The unit of each weight. An empty list stands for units of 1.
#[derive(Clone, Copy)]
pub(crate) struct Units<'a>(pub &'a [f32]);

impl Units<'_> {
    #[inline]
    pub(super) fn of(self, at: usize) -> f32 {
        self.0.get(at).copied().unwrap_or(1.0)
    }

    /// Turns u into x, or the gradient in x into the gradient in u.
    pub(super) fn multiply(self, vector: &mut [f32]) {
        vector.iter_mut().zip(self.0).for_each(|(value, unit)| *value *= unit);
    }

    /// Turns x into u.
    pub(super) fn divide(self, vector: &mut [f32]) {
        vector.iter_mut().zip(self.0).for_each(|(value, unit)| *value /= unit);
    }

    /// Turns the Hessian's diagonal in x into that in u. An entry that has overflowed or vanished
    /// becomes the largest of the others, which its unit has made it similar to.
    pub(super) fn convert_diagonal(self, diagonal: &mut [f32]) {
        let mut largest = 1.0_f32;
        for (entry, unit) in diagonal.iter_mut().zip(self.0).filter(|own| SQUARABLE.contains(own.1))
        {
            *entry *= unit * unit;
            largest = largest.max(*entry);
        }
        let lost = diagonal.iter_mut().zip(self.0).filter(|own| !SQUARABLE.contains(own.1));
        lost.for_each(|(entry, _)| *entry = largest);
    }
}
