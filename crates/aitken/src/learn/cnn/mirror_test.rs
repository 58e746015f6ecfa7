//! Finds out whether an image's mirror image has the same class.
//!
//! A net that has never seen a mirror image scores some held-out images both ways. If the classes
//! are symmetric, as those of most photographs are, both ways are equally likely to be right.
//! A rare class has too few held-out images to show that it mirrors another, as b does d. So the
//! net also answers for some training images of every class.

/// A mean counts as above zero if it lies this many standard errors above.
const SIGNIFICANT: f64 = 2.5;

/// Mirror images must surely keep this share of what the net knows beyond chance.
const LEAST_KEPT: f64 = 0.4;

/// One class is enough to forbid flips, if the mirror spoils most of its images and at least these.
const LEAST_SPOILED: usize = 3;

/// An image is spoiled if the probability of its class falls by this much.
const SPOILING_FALL: f64 = 0.4;

/// One held-out image.
pub(crate) struct Trial {
    pub class: u32,
    /// The probability that the net gives its class, for the image and for its mirror image.
    pub own: f64,
    pub mirrored: f64,
    /// The mean probability that it gives to the classes of all the images.
    pub chance: f64,
}

/// Whether flips keep the class. `None` if the net knows too little to tell yet.
pub(crate) fn flips_keep_class(trials: &[Trial]) -> Option<bool> {
    let (fall, fall_error) = mean_and_error(trials, |trial| trial.own - trial.mirrored);
    let (gain, gain_error) = mean_and_error(trials, |trial| trial.own - trial.chance);
    let mut by_class: Vec<_> = trials.iter().collect();
    by_class.sort_by_key(|trial| trial.class);
    let has_spoiled_class = by_class.chunk_by(|a, b| a.class == b.class).any(|all| {
        let spoiled = all.iter().filter(|trial| trial.own - trial.mirrored > SPOILING_FALL).count();
        spoiled >= LEAST_SPOILED && 2 * spoiled > all.len()
    });
    if has_spoiled_class || fall > SIGNIFICANT * fall_error {
        return Some(false);
    }
    let has_learned = gain > SIGNIFICANT * gain_error;
    (has_learned && fall + SIGNIFICANT * fall_error < (1.0 - LEAST_KEPT) * gain).then_some(true)
}

/// One image that the net has learned from.
pub(crate) struct Answers {
    pub class: u32,
    /// The likeliest class of the image, and that of its mirror image.
    pub own: u32,
    pub mirrored: u32,
}

/// Whether no class mirrors another. `None` if the net cannot yet tell two classes apart.
pub(crate) fn has_no_mirrored_pair(mut images: Vec<Answers>) -> Option<bool> {
    images.sort_by_key(|image| image.class);
    // Whether half of some class's images get one and the same wrong answer.
    let has_rival = |answer: fn(&Answers) -> u32| {
        images.chunk_by(|a, b| a.class == b.class).any(|all| {
            let mut wrong: Vec<_> = all.iter().map(answer).collect();
            wrong.retain(|&class| class != all[0].class);
            wrong.sort_unstable();
            let most = wrong.chunk_by(u32::eq).map(<[_]>::len).max().unwrap_or(0);
            most >= LEAST_SPOILED && 2 * most >= all.len()
        })
    };
    (!has_rival(|image| image.own)).then(|| !has_rival(|image| image.mirrored))
}

/// The mean of a value over the trials, and its standard error.
fn mean_and_error(trials: &[Trial], value: impl Fn(&Trial) -> f64) -> (f64, f64) {
    let count = trials.len() as f64;
    let mean = trials.iter().map(&value).sum::<f64>() / count;
    let squares: f64 = trials.iter().map(|trial| (value(trial) - mean).powi(2)).sum();
    (mean, (squares / (count * (count - 1.0))).sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Random;

    /// The verdict on ten classes, given each one's mean probability for its images and their mirrors.
    fn verdict(means: impl Fn(u32) -> [f64; 2]) -> Option<bool> {
        let mut random = Random::new(1);
        let trial = |number: u32| {
            let [own, mirrored] = means(number % 10).map(|p| p + 0.1 * f64::from(random.signed()));
            Trial { class: number % 10, own, mirrored, chance: 0.1 }
        };
        flips_keep_class(&Vec::from_iter((0..100).map(trial)))
    }

    #[test]
    fn two_classes_that_mirror_each_other_forbid_flips() {
        let verdict = |own: fn(u32) -> u32, mirrored: fn(u32) -> u32| {
            let image = |class| Answers { class, own: own(class), mirrored: mirrored(class) };
            has_no_mirrored_pair((0..40).map(|number| image(number % 5)).collect())
        };
        assert_eq!(verdict(|class| class, |class| class), Some(true));
        assert_eq!(verdict(|class| class, |class| [0, 1, 2, 4, 3][class as usize]), Some(false));
        assert_eq!(verdict(|class| class.min(3), |class| class.min(3)), None);
    }

    #[test]
    fn flips_need_a_net_that_has_learned_and_no_class_that_they_spoil() {
        assert_eq!(verdict(|_| [0.6, 0.6]), Some(true));
        assert_eq!(verdict(|_| [0.1, 0.1]), None);
        assert_eq!(verdict(|_| [0.6, 0.45]), Some(false));
        assert_eq!(verdict(|class| if class == 3 { [0.8, 0.1] } else { [0.6, 0.7] }), Some(false));
    }
}
