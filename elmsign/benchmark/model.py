from elmsign.model import Model
from elmsign.model.member import Encoder, Member

__all__ = ["Encoder", "Member", "Model"]
