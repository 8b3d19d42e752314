/** The bindings that `./x` generates from the `app` crate. */
declare module "starwright-app" {
  export default function init(options: { module_or_path: string }): Promise<unknown>;
}
