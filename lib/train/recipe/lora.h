/* The key `lora`: which weights get adapters, and which are frozen for their sake. */
#pragma once

#include "train/recipe/recipe.h"

/* Reads the key, gives the model its adapters, and fills the recipe's `pretrained`. The model must
 * have its first weights by then, if it is going to get any from a file. */
bool lora_attach(Model *model, Recipe *recipe);
