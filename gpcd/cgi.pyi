from cgi import *  # noqa: F403
from cgi.calling import masked_forward as masked_forward
from cgi.choice import ChoiceModel as ChoiceModel
from cgi.models import APPNP as APPNP, GCN as GCN, MLP as MLP, Dropout as Dropout
from cgi.prediction import Trusted as Trusted
from cgi.training import train_model as train_model
