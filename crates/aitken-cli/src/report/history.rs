//! What a run told of itself, and the sections that draw it.

use aitken::{Event, Iteration, Snapshot};

use super::charts::{Axis, Chart};

#[derive(Default)]
pub struct History {
    snapshots: Vec<Snapshot>,
    iterations: Vec<Iteration>,
    held_out: Vec<(f64, f64)>,
    pub(super) warnings: Vec<String>,
}

impl History {
    pub fn note(&mut self, event: &Event) {
        match event {
            Event::Snapshot(snapshot) => {
                // A net's re-start counts its examples from zero again.
                self.snapshots.retain(|earlier| earlier.examples < snapshot.examples);
                self.snapshots.push(*snapshot);
            }
            Event::Iteration(iteration) => self.iterations.push(*iteration),
            Event::HeldOut(passes, loss) => self.held_out.push((f64::from(*passes), *loss)),
            Event::Warning(warning) => self.warnings.push(warning.clone()),
            _ => {}
        }
    }

    /// Headings, each with its body. `noun` is what the examples are called.
    pub(super) fn sections(&self, noun: &'static str) -> Vec<(&'static str, String)> {
        let online = |of: &dyn Fn(&Snapshot) -> f64| -> Vec<_> {
            self.snapshots.iter().map(|at| (at.examples as f64, of(at))).collect()
        };
        let batch = |of: fn(&Iteration) -> f64| -> Vec<_> {
            self.iterations.iter().map(|at| (f64::from(at.number), of(at))).collect()
        };
        let chart = |x, y, line| Chart { x, y, line, bands: Vec::new() };
        let [lowest, low, median, high, highest] =
            [0, 1, 2, 3, 4].map(|rank| online(&|at| at.step_sizes[rank]));
        let (examples, iterations) = (Axis::Log(noun), Axis::Plain("iterations"));
        vec![
            (
                "Learning curve",
                chart(examples, Axis::Log("loss"), online(&|at| at.loss)).figure(
                    "The mean loss of each stretch of the data, taken just before learning from it.",
                ),
            ),
            (
                "Learning curve",
                chart(iterations, Axis::Log("objective"), batch(|at| at.objective))
                    .figure("The summed loss and the penalties."),
            ),
            (
                "Held-out loss",
                chart(Axis::Plain("passes"), Axis::Plain("loss"), self.held_out.clone())
                    .figure("When it stopped falling, the last passes took in the held-out data too."),
            ),
            (
                "Step sizes",
                Chart {
                    bands: vec![[lowest, highest], [low, high]],
                    ..chart(examples, Axis::Log("step size"), median)
                }
                .figure(
                    "Among the weights being updated: the median, the middle half, and all but \
                     the outer twentieths.",
                ),
            ),
            (
                "Step sizes",
                chart(iterations, Axis::Log("step size"), batch(|at| at.step))
                    .figure("The step that each line search chose."),
            ),
        ]
    }
}
