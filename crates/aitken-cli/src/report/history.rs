//! What a run told of itself, and the charts that draw it.

use aitken::{Event, Iteration, Snapshot};

use super::charts::{Axis, Chart};
use super::html::side_by_side;

#[derive(Default)]
pub struct History {
    snapshots: Vec<Snapshot>,
    iterations: Vec<Iteration>,
    held_out: Vec<(f64, f64)>,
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
            _ => {}
        }
    }

    /// The charts that have any points. `noun` is what the examples are called.
    pub(super) fn figures(&self, noun: &'static str) -> String {
        let online = |of: &dyn Fn(&Snapshot) -> f64| -> Vec<_> {
            self.snapshots.iter().map(|at| (at.examples as f64, of(at))).collect()
        };
        let batch = |of: fn(&Iteration) -> f64| -> Vec<_> {
            self.iterations.iter().map(|at| (f64::from(at.number), of(at))).collect()
        };
        let [lowest, low, median, high, highest] =
            [0, 1, 2, 3, 4].map(|rank| online(&|at| at.step_sizes[rank]));
        let (examples, iterations) = (Axis::Log(noun), Axis::Plain("iterations"));
        let bands = vec![[lowest, highest], [low, high]];
        side_by_side([
            Chart::new(examples, Axis::Log("loss"), online(&|at| at.loss)).figure(
                "The mean loss of each stretch of the data, taken just before learning from it.",
            ),
            Chart::new(iterations, Axis::Log("objective"), batch(|at| at.objective))
                .figure("The summed loss and the penalties."),
            Chart::new(Axis::Plain("passes"), Axis::Plain("loss"), self.held_out.clone()).figure(
                "The held-out loss. When it stopped falling, the last passes took in that data too.",
            ),
            Chart { bands, ..Chart::new(examples, Axis::Log("step size"), median) }.figure(
                "Among the weights being updated: the median step size, the middle half, and all \
                 but the outer twentieths.",
            ),
            Chart::new(iterations, Axis::Log("step size"), batch(|at| at.step))
                .figure("The step that each line search chose."),
        ])
    }
}
