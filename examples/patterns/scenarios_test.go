package patterns_test

// scenarios show each pattern's defining behaviour. Their commands are those of [player.play].
var scenarios = []struct {
	pattern  int
	commands string
}{
	{1, `run; waits a; log; signal a; done a b`},
	{2, `run; waits b c; signal c; waits b; signal b; done a b c`},
	{3, `run; waits b2; log a b1; signal b2; done a b1 b2 next`},
	{4, `run {"amount":5}; done small`},
	{4, `run {"amount":500}; done large`},
	{5, `run {"pick":"a"}; done a next`},
	{5, `run {"pick":"b"}; done b next`},
	{6, `run {"pick":["a","c"]}; done a c`},
	{6, `run {"pick":["b"]}; done b`},
	{7, `run {"pick":["a","b1"]}; done a b1 b2 next`},
	{7, `run {"pick":["c"]}; done c next`},
	{8, `run; done a b next next`},
	{9, `run; signal reply; waits rest; log first next; signal reply; signal reply; done first next rest rest`},
	{10, `run {"pick":"a"}; done a b a`},
	{10, `run {"pick":"b"}; done b a b`},
	{11, `run; waits b2; log a b1; signal b2; done a b1 b2`},
	{12, `run; done next; thread one; waits work; thread two; waits work; signal work; done work`},
	{13, `run; signal work; waits work; log; signal work; done work work next`},
	{14, `run {"count":1}; done work next`},
	{14, `run {"count":3}; done work work work next`},
	{15, `run; signal work 2; log work; signal work 0;
		signal work 1; log work work work; signal work 0; done work work work work next`},
	{16, `run; waits accept decline; signal accept; done accept open`},
	{16, `run; waits accept decline; signal decline; done decline close`},
	{17, `run; waits a; signal a; waits b; signal b; waits c; signal c; done a b c`},
	{18, `run; signal pack; waits change ship; signal change; log pack change;
		signal ship; waits invoice; signal change; signal invoice; done pack change ship invoice`},
	{19, `run; waits stop work; signal stop; done stop`},
	{20, `run; waits a b; cancel; cancelled; waits`},
	{21, `run {"count":1}; done body next`},
	{21, `run {"count":3}; done body body body next`},
	{22, `run; done call call back back`},
	{23, `run; waits before; unheard early; signal before; interrupted before; answer timely; done before timely`},
	{24, `run; signal triggered; waits before; signal before; done before triggered`},
	{25, `run; waits a b outside stop; signal stop; waits outside; signal outside; done outside stop`},
	{26, `run; signal work; waits stop work; signal stop; done stop`},
	{27, `run; signal work; waits enough work; signal enough; done enough next`},
	{28, `run; signal a; signal a; waits late_b; log a next; signal b; log a next late_b a next`},
	{29, `run; waits a b2; signal a; done a next`},
	{29, `run; waits a b2; signal b2; done b1 b2 next`},
	{30, `run; signal reply; signal reply;
		waits rest; log first first next; signal reply; done first first next rest`},
	{31, `run; signal a; signal b; waits late_c;
		signal a; signal b; log a b next; signal c; log a b next late_c a b next`},
	{32, `run; signal c; waits a b; signal a; done a c next`},
	{33, `run; signal a; signal a; waits b; signal b; log a b next; waits b; signal b; log a b next a b next`},
	{34, `run; signal reply; signal reply;
		waits rest; log first first next; signal reply; done first first next rest`},
	{35, `run; signal work; waits work; log; signal work; done work work next`},
	{36, `run; signal reply 10; done collect next`},
	{36, `run; signal reply 4; signal reply 7; done collect collect next`},
	{37, `run {"pick":"b2"}; done a b1 b2 next`},
	{37, `run {"pick":"away"}; done a b1 away next`},
	{38, `run {"pick":"b"}; done a loop loop loop b next`},
	{38, `run {"pick":"away"}; done a loop loop loop away next`},
	{39, `run; waits a1; signal a1; waits a2; signal a2;
		waits b1; signal b1; waits b2; signal b2; done a1 a2 b1 b2`},
	{40, `run {"order":["a","b"]}; waits a; signal a; waits b; signal b; done a b next`},
	{40, `run {"order":["b","a"]}; waits b; signal b; waits a; signal a; done b a next`},
	{41, `run; signal work; signal work; waits work; log; signal work; done work work work next`},
	{42, `run; waits b b; signal b; waits b; signal b; done a b a b`},
	{43, `run; waits chore finish; signal chore; signal finish; done finish`},
}
