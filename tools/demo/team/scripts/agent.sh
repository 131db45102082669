# A scripted agent. It does with the oats command what a model would decide to.
set -e
echo "Scripted agent $OATS_INSTANCE. Task: $(tail -n 1 TASK.md)"

await() { until oats events --instance "$1" --type "$2" | grep -q "$3"; do sleep 0.2; done; }
await_mail() { until oats mail inbox | grep -q "$1"; do sleep 0.2; done; }
commit() {
	sleep 0.5
	echo "$2" >>"work/$1"
	git -C work add "$1"
	git -C work commit -q -m "$2"
	echo "Committed: $2"
}

case $OATS_INSTANCE in
lead-*)
	for part in cart payment; do
		sleep 0.4
		oats tasks add "Build the $part"
		oats spawn coder --parent "$OATS_INSTANCE" --purpose $part --task "Build the $part"
	done
	await_mail "The cart is ready"
	sleep 0.4
	oats spawn reviewer --work-dir ../../../coder/instances/coder-cart/work --purpose cart --task "Review the cart"
	await reviewer-cart instance.retired retired
	await_mail APPROVE
	await memory-harvest-coder-cart instance.retired retired
	oats mail send operator "The cart is built and approved. Payment is under way." --subject Checkout
	exit
	;;
coder-cart)
	oats tasks claim 1
	echo "Prices are whole cents: a float made a total one cent short." >notes/prices.md
	commit cart.txt "Add the cart"
	commit cart.txt "Show the total"
	oats tasks done 1
	oats mail send lead-checkout "The cart is ready"
	;;
coder-payment)
	oats tasks claim 2
	commit payment.txt "Take cards"
	echo "Half a thought on refunds" >work/refunds.txt
	echo "Began refunds.txt, and have not committed it."
	;;
reviewer-*)
	git -C work show --stat
	oats mail send lead-checkout "APPROVE the cart"
	oats retire --self
	;;
memory-harvest-*)
	cd "$(sed -n 's/^Soul to edit: //p' TASK.md)/knowledge"
	mkdir -p lessons
	printf -- '---\ntype: Lesson\ntitle: Prices\ndescription: Keep prices in whole cents.\n---\n\n' | cat - "$OATS_INSTANCE_HOME/notes/prices.md" >lessons/prices.md
	echo "* [Prices](lessons/prices.md) - Keep prices in whole cents." >>index.md
	oats okf deliver --promoted prices.md
	;;
esac
exec sleep 600
