"""An honest broker, which withholds outcomes from the modeller until predictions are submitted."""
