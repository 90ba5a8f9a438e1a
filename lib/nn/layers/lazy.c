/* The lazy layers. Each is its real class, less the size of its input. */
#include "nn/family.h"

static Object new_lazy(Arguments *a)
{
    return object_module(module_new_lazy(a, a->row->data));
}

#define LAZY(class, parameters, size, axis)                                                       \
    {                                                                                             \
        "Lazy" class "(" parameters ", device=None, dtype=None)", new_lazy, .data = &(const Lazy) \
        {                                                                                         \
            class, size, axis                                                                     \
        }                                                                                         \
    }

#define WINDOW "out_channels, kernel_size, stride=1, padding=0, "
#define CONV WINDOW "dilation=1, groups=1, bias=True, padding_mode='zeros'"
#define TRANSPOSED WINDOW "output_padding=0, groups=1, bias=True, dilation=1, padding_mode='zeros'"
#define NORM "eps=1e-5, momentum=0.1, affine=True, track_running_stats=True"

static const Native layers[] = {
    LAZY("Linear", "out_features, bias=True", "in_features", -1),
    LAZY("Conv1d", CONV, "in_channels", -2),
    LAZY("Conv2d", CONV, "in_channels", -3),
    LAZY("Conv3d", CONV, "in_channels", -4),
    LAZY("ConvTranspose1d", TRANSPOSED, "in_channels", -2),
    LAZY("ConvTranspose2d", TRANSPOSED, "in_channels", -3),
    LAZY("ConvTranspose3d", TRANSPOSED, "in_channels", -4),
    LAZY("BatchNorm1d", NORM, "num_features", 1),
    LAZY("BatchNorm2d", NORM, "num_features", 1),
    LAZY("BatchNorm3d", NORM, "num_features", 1),
    LAZY("InstanceNorm1d", NORM, "num_features", -2),
    LAZY("InstanceNorm2d", NORM, "num_features", -3),
    LAZY("InstanceNorm3d", NORM, "num_features", -4),
    {0},
};

const Table lazy_tables[] = {{IN_NN, layers}, {0}};
