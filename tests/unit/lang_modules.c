/* Tests module classes: their names and state, their modes, and how they start. */
#include "support/traced.h"
#include "support/unit.h"

static const char *names_in(StateDict state)
{
    assert_no_error();
    Text text = {.arena = arena};
    LIST_EACH (entry, &state)
        text_append(&text, "%s%s", text.length ? " " : "", entry->name);
    return text_string(&text);
}

static const char *state_names(const char *text)
{
    Built built = build_model(text);
    assert_no_error();
    return names_in(module_state_dict(built.in, built.model));
}

static const char *result_of(const char *text)
{
    Built built = build_model(text);
    const char *result = run_model(built, trace_model(built, MODE_EVALUATION));
    assert_no_error();
    return result;
}

static void the_state_dict_has_pytorchs_names_and_order(void **state)
{
    assert_string_equal(
        state_names("[Block(n, bias=False)]\nfc = nn.Linear(n, n, bias=bias)\n"
                    "[model]\nself.first = Block(3, bias=True)\nseen = Buffer(torch.zeros(1))\n"
                    "mask = torch.ones(3)\nscale = Parameter(torch.ones(3))\n"
                    "skipped = Buffer(torch.ones(1), persistent=False)\nplain = [Linear(1, 1)]\n"
                    "blocks = ModuleList(Block(3) for _ in range(2))\n"
                    "heads = ModuleDict({'b': Sequential(ReLU(), Block(1))})\n"
                    "gains = ParameterList([torch.ones(1)])\n"
                    "init() =\n self.register_buffer('late', mask)\n self.seen = torch.ones(1)\n"
                    " blocks.append(Block(1))\nforward(x) = x"),
        "scale seen late first.fc.weight first.fc.bias blocks.0.fc.weight blocks.1.fc.weight "
        "blocks.2.fc.weight heads.b.1.fc.weight gains.0");
}

static void tied_parameters_are_one_slot_under_two_names(void **state)
{
    Built built = build_model("[model]\nembed = Embedding(5, 3)\nhead = Linear(3, 5)\nhead.weight "
                              "= embed.weight\nagain = head");
    StateDict all = module_state_dict(built.in, built.model);
    assert_string_equal(names_in(all),
                        "embed.weight head.weight head.bias again.weight again.bias");
    assert_ptr_equal(all.items[0].slot, all.items[1].slot);
    assert_string_equal(all.items[1].slot->name, "embed.weight");
    assert_int_equal(all.items[0].slot->store->slots.count, 2);
    assert_string_equal(names_in(module_parameters(built.in, built.model)),
                        "embed.weight head.bias");
    assert_int_equal(module_descendants(built.in, built.model).count, 3);
}

static void parameters_can_go_without_gradients(void **state)
{
    Built built = build_model("[model]\na = Parameter(torch.ones(1), requires_grad=False)\nb = "
                              "Linear(1, 1).requires_grad_(False)\nb.bias.requires_grad = True");
    StateDict all = module_parameters(built.in, built.model);
    assert_string_equal(names_in(all), "a b.weight b.bias");
    for (int i = 0; i < all.count; i++)
        assert_int_equal(parameter_requires_grad(built.in, all.items[i].slot), i == 2);
}

static void names_resolve_from_locals_out_to_args(void **state)
{
    assert_string_equal(
        result_of("[args]\na = 1\nb = 1\nc = 1\nd = 1\n[Inner(b, c, d=a + 1)]\nc = c + 1\n"
                  "twice(self, v: int) = return 2 * v\n"
                  "forward(x) =\n d = 4\n x[0, :1] * torch.tensor([a, b, self.c, d, twice(c)])\n"
                  "[model]\ninner = Inner(2, 2)"),
        "1 2 3 4 6");
}

static void layers_run_in_order_and_containers_index(void **state)
{
    const char *add = "[Add(n)]\nforward(x) = 10 * x + n\n[model]\n";
    assert_string_equal(
        result_of(text_format(arena, "%sa = Add(1)\nn = 5\nb = Add(2)\nc = a", add)),
        "1121 2121 3121 4121 5121 6121");
    assert_string_equal(
        result_of(text_format(
            arena,
            "%ss = Sequential(*[Add(i) for i in range(4)])\ns[0] = Add(9)\nd = ModuleDict({'k': "
            "Add(7)})\n"
            "forward(x) = s[1:3](x[0, 0]), s[-4](x[0, 0]), d['k'](x[0, 0]) * len(s) * ('k' in d)",
            add)),
        "112 | 19 | 68");
}

static void the_seed_draws_pytorchs_numbers_in_order(void **state)
{
    assert_string_equal(
        result_of("[args]\nfirst = torch.rand(1)\n[model]\np = Parameter(torch.rand(1))\n"
                  "init() = nn.init.uniform_(p)\nforward(x) = first, p"),
        "0.496257 | 0.0884774");
}

static void init_reaches_every_module_through_apply(void **state)
{
    assert_string_equal(
        result_of("[model]\nnet = Sequential(Linear(3, 1), ReLU())\n"
                  "fill(m) =\n if isinstance(m, nn.Linear):\n  m.weight.data.fill_(2)\n"
                  "init() =\n self.apply(fill)\n for name, p in self.named_parameters():\n"
                  "  if name.endswith('bias'):\n   p.data = torch.ones(1)\n"
                  "forward(x) = net(x)"),
        "13 31");
}

static void only_unwritten_slots_are_initialised(void **state)
{
    Built built = build_model("[model]\np = Parameter(torch.randn(1))\ntables = "
                              "[torch.arange(3)]\nforward(x) = p * tables[0]");
    Slot *p = module_parameters(built.in, built.model).items[0].slot;
    Tensor five = tensor_wrap(DTYPE_FLOAT32, 1, (int64_t[]){1}, (float[]){5});
    slot_fill(p, &five, error);
    assert_null(interpreter_initializer(built.in, arena));

    Graph *g = trace_model(built, MODE_EVALUATION);
    Graph *initializer = interpreter_initializer(built.in, arena);
    assert_int_equal(initializer->updates.count, 1);
    assert_int_equal(initializer->updates.items[0].slot->kind, SLOT_CONSTANT);
    LIST_EACH (node, &initializer->nodes)
        assert_ptr_not_equal((*node)->op, &op_draw);
    assert_string_equal(run_model(built, g), "0 5 10");
    assert_null(interpreter_initializer(built.in, arena));
}

static void each_mode_has_its_own_trace(void **state)
{
    Built built = build_model("[model]\nforward(x) = x[0] if self.training else x[1]");
    assert_string_equal(run_model(built, trace_model(built, MODE_TRAINING)), "1 2 3");
    assert_string_equal(run_model(built, trace_model(built, MODE_EVALUATION)), "4 5 6");
    built.model->frozen = true;
    assert_string_equal(run_model(built, trace_model(built, MODE_TRAINING)), "4 5 6");
}

static void eval_keeps_a_module_in_evaluation_mode(void **state)
{
    Built built = build_model("[Pick]\nforward(x) = x[0] if self.training else x[1]\n[model]\n"
                              "a = Sequential(Pick()).eval()\nb = Pick()\nforward(x) = a(x), b(x)");
    assert_string_equal(run_model(built, trace_model(built, MODE_TRAINING)), "4 5 6 | 1 2 3");
}

static void annotations_are_dropped(void **state)
{
    assert_string_equal(result_of("[model]\nself.n: int = 2\n"
                                  "forward(self, x: torch.Tensor) -> Tuple[Tensor, ...] =\n"
                                  " y: Tensor = x[0] * n\n y"),
                        "2 4 6");
}

static void a_function_that_a_layer_uses_needs_no_forward(void **state)
{
    assert_string_equal(state_names("[model]\nmake = partial(Linear, bias=False)\nfc = make(3, 1)"),
                        "fc.weight");
}

static void buffers_carry_changes_to_the_next_run(void **state)
{
    Built built = build_model("[model]\ncalls = Buffer(torch.zeros(2))\na = "
                              "Buffer(torch.tensor(1.))\nb = torch.tensor(2.)\n"
                              "forward(x) =\n calls[1] += 1\n old = a\n self.a, self.b = b, a\n "
                              "self.kept = a * 10\n calls, old, self.kept");
    Graph *g = trace_model(built, MODE_TRAINING);
    assert_string_equal(run_model(built, g), "0 1 | 1 | 20");
    assert_string_equal(run_model(built, g), "0 2 | 2 | 10");
    assert_string_equal(run_model(built, trace_model(built, MODE_TRAINING)), "0 3 | 1 | 20");
    assert_string_equal(names_in(module_state_dict(built.in, built.model)), "calls a");
}

static void outputs_are_named_by_their_structure(void **state)
{
    static const char *const cases[][2] = {{"x", "output"},
                                           {"x, None, (x, x)", "output_0 output_2_0 output_2_1"},
                                           {"{'b': x, 'a': [x]}", "b a_0"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Graph *g =
            trace_model(build_model(text_format(arena, "[model]\nforward(x) = %s", cases[i][0])),
                        MODE_EVALUATION);
        Text names = {.arena = arena};
        LIST_EACH (output, &g->outputs)
            text_append(&names, "%s%s", names.length ? " " : "", output->name);
        assert_string_equal(text_string(&names), cases[i][1]);
    }
}

static void note_call(Interpreter *in, const ModuleCall *call, void *text)
{
    text_append(text, "%d '%s' %s %s; ", call->depth, call->module->path, call->module->class_name,
                object_repr(in, call->result));
}

static void a_hook_sees_each_module_return(void **state)
{
    Built built = build_model("[model]\nnet = Sequential(Linear(3, 4))");
    Object x;
    Text calls = {.arena = arena};
    begin_model_trace(built, MODE_EVALUATION, &x);
    interpreter_watch(built.in, note_call, &calls);
    interpreter_call(built.in, object_module(built.model), 1, &x);
    assert_true(interpreter_end_trace(built.in));
    trace_model(built, MODE_EVALUATION);
    assert_string_equal(text_string(&calls),
                        "2 'net.0' Linear float32[batch, 4]; 1 'net' Sequential float32[batch, 4]; "
                        "0 '' model float32[batch, 4]; ");
}

static const char *inputs_of(const char *lines)
{
    const char *text = text_format(arena, "[args]\nsize = 4\n[inputs]\n%s", lines);
    Interpreter *in =
        interpreter_new(arena, config_parse(arena, "a.ini", text, error), store_new(arena), error);
    Inputs inputs;
    Text all = {.arena = arena};
    if (interpreter_inputs(in, &inputs))
        LIST_EACH (input, &inputs)
            text_append(&all, "%s %s; ", input->name, type_text(arena, &input->type));
    return text_string(&all);
}

static void a_new_name_in_inputs_is_a_free_dimension(void **state)
{
    assert_string_equal(inputs_of("a = float32[batch, size, 2 * size]\nb = long[len]\nc = bool[]"),
                        "a float32[batch, 4, 8]; b int64[len]; c bool[]; ");
    static const char *const cases[][2] = {
        {"", "a.ini: the model declares no inputs"},
        {"a = [1, 2]", "a.ini:4:5: an input is a dtype and a shape"},
        {"a = flaot32[1]", "did you mean 'float32'?"},
        {"a = float32[-1, 3]", "a.ini:4:13: a dimension must be at least 1; give it a name"},
        {"a = float32[2 * time]", "unknown name 'time'"},
        {"a = float32[1, 1, 1, 1, 1, 1, 1, 1, 1]", "at most 8 dimensions"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        inputs_of(cases[i][0]);
        assert_error(cases[i][1]);
    }
}

static void mistakes_in_modules_are_explained(void **state)
{
    static const char *const cases[][2] = {
        {"[args]", "a.ini: there is no [model] section"},
        {"[model]\nfc = Liner(3, 1)", "a.ini:2:6: unknown name 'Liner'; did you mean 'Linear'?"},
        {"[model]\na = ReLU()\nfc = Linear(4, 1)\nforward(x) = fc(x)",
         "a.ini:3:6: Linear expects 4"},
        {"[model]\na = Sequential(b)\nb = ReLU()", "a.ini:2:16: 'b' is not set until line 3"},
        {"[model]\na = Sequential(ReLU)", "not the class ReLU; write ReLU(...) to make one"},
        {"[model]\nfc = Linear(3, 1)\nact = ReLU", "a.ini:3:1: 'act' is the class ReLU"},
        {"[model]\nfoward(x) = x",
         "a.ini:2:1: [model] has the method 'foward' but no forward; did you mean 'forward'?"},
        {"[model]\nfc = Linear(3, 1)\nact = math.tanh", "a.ini:3:1: 'act' is a function"},
        {"[model]\nact = lambda x: x", "use a layer such as ReLU(), or write a forward"},
        {"[model]\n__init__(self) = 1\nforward(x) = x", "call it init()"},
        {"[model]\na = ReLU()\nforward(x) = a.eval()(x)",
         "mode cannot change while the model runs"},
        {"[model]\nforward(x) = x[:int(x.shape[0] / 2)]", "divide with //"},
        {"[model]\nforward = 1", "forward needs its parameters"},
        {"[model]\nforward(x, y) = x", "forward needs the argument 'y'"},
        {"[model]\nforward(x) =\n y = x", "the model gives no tensor"},
        {"[model]\nforward(x) = x, 1", "an output must be a tensor, not the int 1"},
        {"[model]\nfc = Linear(3, 1)\nforward(x) = x @ fc.wieght",
         "a.ini:3:21: the module Linear has no 'wieght'; did you mean 'weight'?"},
        {"[model]\nfc = Linear(3, 1)\nfc.weight = torch.ones(1, 3)",
         "'weight' must be a Parameter(...) or None"},
        {"[model]\nall = ModuleList([ReLU()])", "a ModuleList cannot be called"},
        {"[model]\np = Parameter(torch.arange(3))", "a parameter of int64 can have no gradient"},
        {"[model]\nforward(x) = Linear(3, 1)(x)", "makes new weights at every call"},
        {"[model]\nn = 0\nforward(x) =\n self.n += 1\n x",
         "'n' cannot be replaced while the model runs"},
        {"[model]\nall = []\nforward(x) = all.append(x)", "this list or dict outlasts the call"},
        {"[model]\nb = Buffer(torch.ones(3))\nforward(x) =\n self.b = x",
         "cannot become float32[batch, 3]"},
        {"[Block]\ninner = Block()\n[model]\nb = Block()", "nests too deeply"},
        {"[model]\nme = self", "nests too deeply"},
        {"[Two(m)]\na = m\nb = m\n[model]\ninit() =\n m = ReLU()\n for i in range(99):\n  m = "
         "Two(m)\n self.m = m",
         "too many steps"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        trace_model(build_model(cases[i][0]), MODE_EVALUATION);
        assert_int_equal(error->kind, ERROR_USAGE);
        assert_error(cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(the_state_dict_has_pytorchs_names_and_order),
        UNIT_TEST(tied_parameters_are_one_slot_under_two_names),
        UNIT_TEST(parameters_can_go_without_gradients),
        UNIT_TEST(names_resolve_from_locals_out_to_args),
        UNIT_TEST(layers_run_in_order_and_containers_index),
        UNIT_TEST(the_seed_draws_pytorchs_numbers_in_order),
        UNIT_TEST(init_reaches_every_module_through_apply),
        UNIT_TEST(only_unwritten_slots_are_initialised),
        UNIT_TEST(each_mode_has_its_own_trace),
        UNIT_TEST(eval_keeps_a_module_in_evaluation_mode),
        UNIT_TEST(annotations_are_dropped),
        UNIT_TEST(a_function_that_a_layer_uses_needs_no_forward),
        UNIT_TEST(buffers_carry_changes_to_the_next_run),
        UNIT_TEST(outputs_are_named_by_their_structure),
        UNIT_TEST(a_hook_sees_each_module_return),
        UNIT_TEST(a_new_name_in_inputs_is_a_free_dimension),
        UNIT_TEST(mistakes_in_modules_are_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
