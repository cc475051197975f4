//! Random projects, and random changes to them.

use fastrand::Rng;

use crate::model::{CHECKED, DataStack, Flaw, Function, Model, Policy, RETAINED, TAKEN};

impl Policy {
    pub fn random(rng: &mut Rng) -> Self {
        Self {
            has_prod: rng.u8(..3) == 0,
            canary: rng.bool(),
            check: rng.bool(),
            alarm: rng.bool(),
            soak: rng.u8(..3) == 0,
            window: rng.u8(..4) == 0,
            keep: rng.usize(1..4),
        }
    }
}

impl Model {
    pub fn random(rng: &mut Rng) -> Self {
        let mut model = Self { functions: [(CHECKED, Function::new(CHECKED))].into(), ..Self::default() };
        model.approval = rng.bool();
        for _ in 0..rng.u8(..10) {
            model.edit(rng);
        }
        model.mend();
        model
    }

    /// Takes out what keeps it from going live.
    pub fn mend(&mut self) {
        self.functions.remove(&TAKEN);
        self.functions.values_mut().for_each(|function| function.version.flaw = None);
    }

    /// Values come from small sets, so that a resource often returns to an earlier definition.
    pub fn edit(&mut self, rng: &mut Rng) {
        match rng.u8(..24) {
            0..=2 => {
                let number = rng.choice([1, 1, 1, 2, 2, 2, 3, RETAINED, TAKEN]).unwrap();
                if self.functions.remove(&number).is_none() {
                    self.functions.insert(number, Function::new(number));
                }
            }
            3 => {
                // Another physical name under the same key.
                if let Some((from, to)) = [(1, 2), (2, 1)].into_iter().find(|it| !self.functions.contains_key(&it.1)) {
                    let moved = self.functions.remove(&from);
                    self.functions.extend(moved.map(|function| (to, function)));
                }
            }
            4 | 5 => self.layer = often(rng),
            6 | 7 => {
                let queue = self.data.filter(|_| rng.u8(..3) > 0).map_or(rng.u32(..3), |data| data.queue);
                self.data = often(rng).map(|timeout| DataStack { queue, timeout });
            }
            8 => self.monitor = often(rng),
            9 => self.note = often(rng),
            10 => self.version ^= true,
            11 => self.approval ^= rng.bool(),
            _ => self.edit_function(rng),
        }
        self.drop_dangling_references();
    }

    fn edit_function(&mut self, rng: &mut Rng) {
        let (number, function) = rng.choice(&mut self.functions).unwrap();
        let version = &mut function.version;
        match rng.u8(..23) {
            0..=4 => (version.code, version.flaw) = (rng.u32(..6), None),
            5..=7 => version.flaw = rng.choice([Flaw::Raises, Flaw::Alarms]),
            8 | 9 => version.extra_memory = rng.u32(..3) * 128,
            10 => version.role ^= 1,
            11 | 12 => {
                version.layer ^= true;
                self.layer.get_or_insert(1);
            }
            13 => {
                version.queue ^= true;
                self.data.get_or_insert(DataStack { queue: 0, timeout: 1 });
            }
            14 => version.token ^= true,
            15 => version.peer ^= *number != CHECKED,
            16 => function.url ^= true,
            17 => function.trigger = often(rng),
            18 => function.permission ^= true,
            19 => function.tag = often(rng),
            20 => function.reserved = often(rng),
            21 => function.second_alias ^= true,
            // Another key for the same physical name.
            _ if *number != CHECKED => function.key = format!("k{}", rng.u16(..)),
            _ => {}
        }
    }

    fn drop_dangling_references(&mut self) {
        self.monitor = self.monitor.filter(|_| self.data.is_some());
        let mut keys = Vec::new();
        for function in self.functions.values_mut() {
            function.version.layer &= self.layer.is_some();
            function.version.queue &= self.data.is_some();
            while keys.contains(&function.key) {
                function.key.push('x');
            }
            keys.push(function.key.clone());
        }
    }
}

fn often(rng: &mut Rng) -> Option<u32> {
    Some(rng.u32(..4)).filter(|value| *value > 0)
}
