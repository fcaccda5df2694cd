"""An encoder and a head inside a LightningModule.

pip install lightning
python examples/with_lightning.py
"""

import lightning
import torch
import torch.nn.functional as F
from torch.utils.data import DataLoader

import torch_nary as tn


class Completion(lightning.LightningModule):
    """A batch is some slots of the training facts, each of which is opened and predicted."""

    def __init__(self, kb, dim=32):
        super().__init__()
        self.model = tn.Model(
            tn.nn.LookupEncoder(kb.num_entities, dim),
            tn.nn.SlotMixer(kb.num_relations, kb.num_roles, dim),
        )
        for name in ("relation", "fact", "role", "entity"):  # Buffers follow the device.
            self.register_buffer(name, torch.tensor(getattr(kb, name)), persistent=False)

    def training_step(self, slots):
        queries, visible = tn.nn.Facts(self.relation, self.fact, self.role).open(slots)
        x = self.model.encoder()
        scores = self.model.head(x.index_select(0, self.entity[visible]), queries, x)
        return F.cross_entropy(scores, self.entity[slots])

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.02)


torch.manual_seed(0)
train, valid, test = tn.read(tn.datasets.EXAMPLE).split()
module = Completion(train)
trainer = lightning.Trainer(max_epochs=6, devices=1, barebones=True)
trainer.fit(module, DataLoader(range(len(train.entity)), batch_size=256, shuffle=True))

predictor = tn.Predictor(module.model, train, valid, test, record={})
print(f"MRR {predictor.evaluate()['mrr']:.3f}")
