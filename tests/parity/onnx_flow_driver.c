/* Exports each model of support/flow.h as NAME.OPSET.onnx, and writes what tch computes for each
 * count as NAME-COUNT-OUTPUT.npy, for onnx_flow.py. */
#include "io/array/npy.h"
#include "onnx/export.h"
#include "support/flow.h"
#include "support/trial_devices.h"

/* The unit tests' own would bring cmocka with it. */
const Device *const *trial_devices(void)
{
    static const Device *devices[2];
    devices[0] = device_open_cpu(&(Error){0});
    return devices;
}

int main(void)
{
    Error error = {0};
    Arena *arena = arena_new();
    for (const Flow *flow = flows; flow->name && !failed(&error); flow++) {
        Graph *g = flow_graph(arena, flow, &error);
        for (int opset = ONNX_OLDEST_OPSET; opset <= ONNX_NEWEST_OPSET; opset++)
            onnx_export(text_format(arena, "%s.%d.onnx", flow->name, opset), &(Bundle){g},
                        &(OnnxExport){opset}, &error);
        for (int count = 0; count <= FLOW_ROWS; count++) {
            const Tensor *outputs = flow_run(arena, g, count, &error);
            for (int i = 0; i < g->outputs.count && !failed(&error); i++)
                npy_write(
                    text_format(arena, "%s-%d-%s.npy", flow->name, count, g->outputs.items[i].name),
                    &outputs[i], &error);
        }
    }
    if (failed(&error))
        fprintf(stderr, "%s\n", error.message);
    arena_free(arena);
    return failed(&error);
}
