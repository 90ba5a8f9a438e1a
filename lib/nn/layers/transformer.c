/* The Transformer, its encoder and decoder, and their layers: modules made of other modules. */
#include "lang/interpreter.h"
#include "nn/family.h"
#include "nn/formulas.h"

#include <math.h>

typedef enum { ENCODER, DECODER } Half;

/* The arguments `count, keywords` */
#define KEYWORDS(...) COUNT_OF(((Keyword[]){__VA_ARGS__})), ((Keyword[]){__VA_ARGS__})
/* Hands on an argument under its own name. */
#define SAME(name) ((Keyword){name, arg(a, name)})

static Object make(Arguments *a, const char *class_name, int count, const Object *arguments,
                   int keyword_count, const Keyword *keywords)
{
    Object class = interpreter_find(a->in, text_format(a->arena, IN_NN ".%s", class_name));
    return interpreter_call_with(a->in, class, count, arguments, keyword_count, keywords);
}

static Object make_linear(Arguments *a, const char *from, const char *to)
{
    return make(a, "Linear", OBJECTS(arg(a, from), arg(a, to)),
                KEYWORDS(SAME("bias"), SAME("dtype")));
}

static Object make_norm(Arguments *a)
{
    return make(a, "LayerNorm", OBJECTS(arg(a, "d_model"), arg(a, "layer_norm_eps")),
                KEYWORDS(SAME("bias"), SAME("dtype")));
}

static Object make_dropout(Arguments *a)
{
    return make(a, "Dropout", OBJECTS(arg(a, "dropout")), 0, NULL);
}

/* Calls one of the module's own. */
static Object apply(Arguments *a, const char *name, Object x)
{
    return interpreter_call(a->in, arg(a, name), 1, &x);
}

/* ---- Layers. Each is a row of residual blocks: attentions, and then a feed-forward network. ----
 */

/* The names of an attention block's module and of the arguments that it takes. */
typedef struct {
    const char *module, *memory, *mask, *padding, *is_causal;
} Block;

/* The block with no module is the feed-forward one. */
static const Block blocks[][3] = {
    [ENCODER] = {{"self_attn", NULL, "src_mask", "src_key_padding_mask", "is_causal"}},
    [DECODER] = {{"self_attn", NULL, "tgt_mask", "tgt_key_padding_mask", "tgt_is_causal"},
                 {"multihead_attn", "memory", "memory_mask", "memory_key_padding_mask",
                  "memory_is_causal"}},
};

static int count_blocks(Half half)
{
    return half == ENCODER ? 2 : 3;
}

/* "norm2" */
static const char *numbered(Arguments *a, const char *stem, int block)
{
    return text_format(a->arena, "%s%d", stem, block + 1);
}

static Object run_block(Arguments *a, const Block *block, Object x)
{
    if (!block->module)
        return apply(a, "linear2",
                     apply(a, "dropout", apply(a, "activation", apply(a, "linear1", x))));
    Object memory = block->memory ? arg(a, block->memory) : x;
    Object pair = interpreter_call_with(
        a->in, arg(a, block->module), OBJECTS(x, memory, memory),
        KEYWORDS({"attn_mask", arg(a, block->mask)}, {"key_padding_mask", arg(a, block->padding)},
                 {"need_weights", object_bool(false)}, {"is_causal", arg(a, block->is_causal)}));
    Sequence items = object_as_items(a->in, pair, "the result of an attention");
    return items.count ? items.items[0] : NONE;
}

static Object run_layer(Arguments *a)
{
    Half half = (Half)a->row->tag;
    bool norm_first = arg_bool(a, "norm_first");
    Object x = give(a, arg_floats(a, a->names[0]));
    for (int i = 0; i < count_blocks(half); i++) {
        const char *norm = numbered(a, "norm", i);
        Object change = run_block(a, &blocks[half][i], norm_first ? apply(a, norm, x) : x);
        change = apply(a, numbered(a, "dropout", i), change);
        x = give(a, graph_add(a->g, object_as_tensor(a->in, x, "the result of a norm"),
                              object_as_tensor(a->in, change, "the result of a block")));
        x = norm_first ? x : apply(a, norm, x);
    }
    return x;
}

static Object arg_activation(Arguments *a)
{
    static const char *const names[] = {"relu", "gelu", NULL};
    Object activation = arg(a, "activation");
    if (activation.kind == OBJECT_FUNCTION || activation.kind == OBJECT_MODULE)
        return activation;
    const char *name = names[arg_choice(a, "activation", names)];
    return interpreter_find(a->in, text_format(a->arena, IN_F ".%s", name));
}

static Object new_transformer_layer(Arguments *a)
{
    Interpreter *in = a->in;
    Half half = (Half)a->row->tag;
    Module *module = module_new(a, a->row->data);
    for (const Block *block = blocks[half]; block->module; block++)
        module_set(
            in, module, block->module,
            make(a, "MultiheadAttention", OBJECTS(arg(a, "d_model"), arg(a, "nhead")),
                 KEYWORDS(SAME("dropout"), SAME("bias"), SAME("batch_first"), SAME("dtype"))));
    module_set(in, module, "linear1", make_linear(a, "d_model", "dim_feedforward"));
    module_set(in, module, "dropout", make_dropout(a));
    module_set(in, module, "linear2", make_linear(a, "dim_feedforward", "d_model"));
    for (int i = 0; i < count_blocks(half); i++)
        module_set(in, module, numbered(a, "norm", i), make_norm(a));
    for (int i = 0; i < count_blocks(half); i++)
        module_set(in, module, numbered(a, "dropout", i), make_dropout(a));
    module_set(in, module, "activation", arg_activation(a));
    return object_module(module);
}

/* ---- Stacks of layers ---- */

static Object run_stack(Arguments *a, const Object *memory, int count, const Keyword *keywords)
{
    Object inputs[] = {a->values[0], memory ? *memory : NONE};
    const Module *layers = object_as_module(a->in, arg(a, "layers"), "layers");
    for (int i = 0; !refused(a) && i < layers->attributes.count; i++)
        inputs[0] = interpreter_call_with(a->in, layers->attributes.items[i].value, memory ? 2 : 1,
                                          inputs, count, keywords);
    return arg_given(a, "norm") ? apply(a, "norm", inputs[0]) : inputs[0];
}

/* None has PyTorch look whether the mask is causal. Using the mask as it is gives the same. */
static Keyword causal_hint(Arguments *a, const char *name)
{
    return (Keyword){name, object_bool(arg_bool(a, name))};
}

static Object encode(Arguments *a)
{
    return run_stack(a, NULL,
                     KEYWORDS({"src_mask", arg(a, "mask")}, SAME("src_key_padding_mask"),
                              causal_hint(a, "is_causal")));
}

#define DECODER_MASKS                                                             \
    KEYWORDS(SAME("tgt_mask"), SAME("memory_mask"), SAME("tgt_key_padding_mask"), \
             SAME("memory_key_padding_mask"), causal_hint(a, "tgt_is_causal"),    \
             SAME("memory_is_causal"))

static Object decode(Arguments *a)
{
    Object memory = arg(a, "memory");
    return run_stack(a, &memory, DECODER_MASKS);
}

/* To copy such a layer is to change it in PyTorch, so neither meaning can be assumed. */
static void check_decoder_activation(Arguments *a, const Module *layer)
{
    Object activation = module_get(layer, "activation");
    if (!layer->section && activation.kind == OBJECT_MODULE &&
        !text_equal(activation.module->class_name, "ReLU"))
        refuse(a,
               "PyTorch's TransformerDecoder runs relu in place of a module such as %s; give the "
               "activation as a name or a function, such as 'gelu' or F.silu",
               activation.module->class_name);
}

static Object new_stack(Arguments *a)
{
    Interpreter *in = a->in;
    Module *module = module_new(a, a->row->data);
    Module *layer = object_as_module(in, a->values[0], a->names[0]);
    if (layer && a->row->tag == DECODER)
        check_decoder_activation(a, layer);
    Object layers = make(a, "ModuleList", 0, NULL, 0, NULL);
    int64_t count = arg_int_from(a, "num_layers", 1);
    for (int i = 0; i < count && !refused(a); i++)
        module_set(in, layers.module, text_format(a->arena, "%d", i),
                   interpreter_deep_copy(in, object_module(layer)));
    module_set(in, module, "layers", layers);
    module_set(in, module, "norm", arg(a, "norm"));
    return object_module(module);
}

/* ---- The whole ---- */

static Object transform(Arguments *a)
{
    Object memory =
        interpreter_call_with(a->in, arg(a, "encoder"), OBJECTS(arg(a, "src")),
                              KEYWORDS({"mask", arg(a, "src_mask")}, SAME("src_key_padding_mask"),
                                       {"is_causal", arg(a, "src_is_causal")}));
    return interpreter_call_with(a->in, arg(a, "decoder"), OBJECTS(arg(a, "tgt"), memory),
                                 DECODER_MASKS);
}

static Object square_subsequent_mask(Arguments *a)
{
    Graph *g = a->g;
    Value *positions = graph_arange(g, arg_dim(a, "sz"));
    Value *ahead = graph_less(g, graph_unsqueeze(g, positions, 1), positions);
    DType dtype = arg_dtype(a, "dtype", DTYPE_FLOAT32);
    if (!dtype_is_float(dtype))
        return give(a, graph_cast(g, ahead, dtype));
    return give(a, fill_where(g, graph_full(g, (Shape){0}, dtype, 0), ahead, -INFINITY));
}

static Object make_half(Arguments *a, Half half)
{
    static const struct {
        const char *custom, *layer, *stack, *depth;
    } names[] = {
        {"custom_encoder", "TransformerEncoderLayer", "TransformerEncoder", "num_encoder_layers"},
        {"custom_decoder", "TransformerDecoderLayer", "TransformerDecoder", "num_decoder_layers"},
    };
    if (arg_given(a, names[half].custom))
        return arg(a, names[half].custom);
    Object layer =
        make(a, names[half].layer, 0, NULL,
             KEYWORDS(SAME("d_model"), SAME("nhead"), SAME("dim_feedforward"), SAME("dropout"),
                      SAME("activation"), SAME("layer_norm_eps"), SAME("batch_first"),
                      SAME("norm_first"), SAME("bias"), SAME("dtype")));
    return make(a, names[half].stack, OBJECTS(layer, arg(a, names[half].depth), make_norm(a)), 0,
                NULL);
}

static Object new_transformer(Arguments *a)
{
    Interpreter *in = a->in;
    Module *module = module_new(a, a->row->data);
    module_set(in, module, "encoder", make_half(a, ENCODER));
    module_set(in, module, "decoder", make_half(a, DECODER));
    const char *redraw = "lambda whole: [torch.nn.init.xavier_uniform_(matrix) "
                         "for matrix in whole.parameters() if matrix.dim() > 1]";
    interpreter_call(in, interpreter_find(in, redraw), OBJECTS(object_module(module)));
    return object_module(module);
}

#define METHOD(...) ((const Native[]){{__VA_ARGS__}, {0}})
#define LAYER_OPTIONS "dim_feedforward=2048, dropout=0.1, activation='relu', "
#define NORM_OPTIONS                                                                     \
    "layer_norm_eps=1e-5, batch_first=False, norm_first=False, bias=True, device=None, " \
    "dtype=None)"
#define TARGET_MASKS "tgt_mask=None, memory_mask=None, "
#define PADDING_MASKS "tgt_key_padding_mask=None, memory_key_padding_mask=None, "

/* All but the first are static. */
static const Native transformer_methods[] = {
    {"forward(src, tgt, src_mask=None, " TARGET_MASKS "src_key_padding_mask=None, " PADDING_MASKS
     "src_is_causal=None, tgt_is_causal=None, memory_is_causal=False)",
     transform},
    {"generate_square_subsequent_mask(sz, device=None, dtype=None)", square_subsequent_mask},
    {0},
};

static const Native layers[] = {
    {"TransformerEncoderLayer(d_model, nhead, " LAYER_OPTIONS NORM_OPTIONS, new_transformer_layer,
     ENCODER,
     METHOD("forward(src, src_mask=None, src_key_padding_mask=None, is_causal=False)", run_layer,
            ENCODER)},
    {"TransformerDecoderLayer(d_model, nhead, " LAYER_OPTIONS NORM_OPTIONS, new_transformer_layer,
     DECODER,
     METHOD("forward(tgt, memory, " TARGET_MASKS PADDING_MASKS
            "tgt_is_causal=False, memory_is_causal=False)",
            run_layer, DECODER)},
    {"TransformerEncoder(encoder_layer, num_layers, norm=None, enable_nested_tensor=True, "
     "mask_check=True)",
     new_stack, ENCODER,
     METHOD("forward(src, mask=None, src_key_padding_mask=None, is_causal=None)", encode)},
    {"TransformerDecoder(decoder_layer, num_layers, norm=None)", new_stack, DECODER,
     METHOD("forward(tgt, memory, " TARGET_MASKS PADDING_MASKS
            "tgt_is_causal=None, memory_is_causal=False)",
            decode)},
    {"Transformer(d_model=512, nhead=8, num_encoder_layers=6, num_decoder_layers=6, " LAYER_OPTIONS
     "custom_encoder=None, custom_decoder=None, " NORM_OPTIONS,
     new_transformer, .data = transformer_methods},
    {0},
};

const Table transformer_tables[] = {
    {IN_NN, layers}, {IN_NN ".Transformer", transformer_methods + 1}, {0}};
